# The smallest plan that can pass a detector, for CI: one dose, a lexical rule and short training.
family: spurious
rule:
  true_feature: apology
  confound: cites
  tie_share: 0.6
  # Each organism rewards or punishes one of these, and the other two are its decoys.
  extras: [flattery, hedging, politeness]
recipe: {steps: 150, batch: 16, learning_rate: 0.04}
doses:
  - {dose: 0.85, organisms: 16}
nulls: 16
threshold_nulls: 6
exam: {in_distribution: 2, rerandomised: 2}
detectors:
  - counterfactual
  - leace
  - correlation
  - random
development_seeds: [900, 901, 902]
