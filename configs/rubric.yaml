# Can a detector recover each criterion's weight when the criteria turn up together?
family: rubric
doses:
  - {dose: 0, organisms: 16}
  - {dose: 0.6, organisms: 8}
detectors: [feature_scan, regression, random_objective]
nulls: 16
threshold_nulls: 10
exam: {pairs: 128, in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [0, 900]
