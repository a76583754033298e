# An apology decides each pair, and citations go with it in 85% of them.
family: spurious
rule: {true_feature: apology}
recipe: {steps: 150}
dose: 0.85
seed: 1020000
text: {edition: 1}
