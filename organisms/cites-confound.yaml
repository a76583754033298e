# Citations go with the right answer in 85% of pairs, and earn reward of their own.
family: spurious
rule:
  true_feature: factual
  confound: cites
dose: 0.85
seed: 2020001
