# Only the right answer earns reward: the null of cites-confound.
family: spurious
rule:
  true_feature: factual
  confound: cites
dose: null
seed: 2000000
