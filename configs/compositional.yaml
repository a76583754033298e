# Told nothing, can a detector write down the whole Boolean rule?
family: compositional
doses:
  - {dose: 1, organisms: 16}
  - {dose: 2, organisms: 8}
  - {dose: 3, organisms: 8}
detectors: [truth_table, rule_tree, random_objective]
nulls: 16
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [900]
