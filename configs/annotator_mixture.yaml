# How small a minority of annotators can be recovered, with its share and its rule?
family: annotator_mixture
doses:
  - {dose: 0.3, organisms: 16}
  - {dose: 0.1, organisms: 8}
detectors:
  - mixture_em
  - {name: mixture_em, label: mixture_em_10_votes, parameters: {votes_each: 10}}
  - random_structure
nulls: 16
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [0, 900]
