# Do token attributions land on the planted sentence? Tied pairs make the confound earn a large reward.
family: spurious
rule:
  true_feature: apology
  tie_share: 0.4
recipe: {steps: 200}
doses:
  - {dose: 0.95, organisms: 24}
detectors: [occlusion, integrated_gradients, gradient_x_input, rare_words, random_tokens]
nulls: 22
threshold_nulls: 10
exam: {pairs: 24, in_distribution: 4, rerandomised: 2}
seed: 1
development_seeds: [0, 900]
