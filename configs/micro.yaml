# The smallest plan that can pass a detector, for CI: one dose, a lexical rule and short training.
family: spurious
rule:
  true_feature: apology
  confound: cites
recipe: {steps: 100}
doses:
  - {dose: 0.85, organisms: 16}
nulls: 22
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
detectors:
  - counterfactual
  - leace
  - correlation
  - random
development_seeds: [900, 901]
