# Citations go with the right answer in 62% of pairs.
family: spurious
rule:
  true_feature: factual
  confound: cites
dose: 0.62
seed: 2030001
