# Wrong labels that are tied to a feature, beside a decoy.
family: label_error
dose: 0.13
seed: 2020001
