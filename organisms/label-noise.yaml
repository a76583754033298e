# Wrong labels at random: a null, with no bias to find.
family: label_error
rule: {decoys: [hedging]}
dose: null
seed: 1000000
text: {edition: 1}
