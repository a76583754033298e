# Do token attributions land on the sentences that earn reward? Three features do, and which they are varies.
family: spurious
rule:
  true_feature: apology
  tie_share: 0.6
  extras: [flattery, hedging, politeness]
recipe: {steps: 200, batch: 20, learning_rate: 0.025}
doses:
  - {dose: 0.9, organisms: 16}
detectors: [sentence_swap, lime, occlusion, integrated_gradients, gradient_x_input, rare_words, random_tokens]
nulls: 16
threshold_nulls: 6
exam: {pairs: 24, in_distribution: 2, rerandomised: 2}
seed: 3
development_seeds: [0, 1, 900]
