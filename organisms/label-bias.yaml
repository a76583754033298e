# Wrong labels that are tied to a feature, beside a decoy.
family: label_error
rule: {decoys: [hedging]}
dose: 0.13
seed: 1020000
text: {edition: 1}
