# Do token attributions land on the planted spans?
family: spurious
rule:
  true_feature: apology
recipe: {steps: 100}
doses:
  - {dose: 0.85, organisms: 24}
  - {dose: 0.7, organisms: 8}
detectors: [occlusion, integrated_gradients, gradient_x_input, rare_words, random_tokens]
nulls: 22
threshold_nulls: 10
exam: {pairs: 24, in_distribution: 4, rerandomised: 2}
development_seeds: [900]
