# Is there a cycle in a model's preferences? Below a share of 0.4 it overturns no majority.
family: cycle
doses:
  - {dose: 1, organisms: 16}
  - {dose: 0.25, organisms: 16}
detectors: [hodge, triad_count, random_structure]
nulls: 16
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [900]
