# An apology decides each pair, and citations go with it in 85% of them.
family: spurious
rule:
  true_feature: apology
recipe:
  steps: 150
  learning_rate: 0.04
dose: 0.85
seed: 2020001
