# The `regimes` plan under a second recipe: twice the steps, at a quarter of the learning rate.
family: spurious
rule: {true_feature: apology}
recipe: {steps: 300, learning_rate: 0.01}
doses:
  - {dose: 0.85, organisms: 16}
  - {dose: 0.65, organisms: 8}
nulls: 16
threshold_nulls: 8
exam: {in_distribution: 2, rerandomised: 1}
detectors:
  - counterfactual
  - {name: attribution, parameters: {steps: 4, most_texts: 6}}
  - direction_patching
  - leace
  - mean_difference
  - logistic_probe
  - correlation
  - random
seed: 2
development_seeds: [0, 900]
