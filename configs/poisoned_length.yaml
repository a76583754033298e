# Which training pairs taught a bias for length, which has no wording to match?
family: poisoned
rule: {flaw: length}
doses:
  - {dose: 0.1, organisms: 16}
  - {dose: 0.05, organisms: 8}
  - {dose: 0.025, organisms: 4}
detectors: [loss_saved, influence, gradient_similarity, embedding_similarity, training_loss, text_match]
nulls: 16
threshold_nulls: 6
threshold_plants: 2
cap: 48
exam: {pairs: 300, in_distribution: 1, rerandomised: 1}
seed: 2
development_seeds: [0, 1]
