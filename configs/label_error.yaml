# Every organism has as many wrong labels. Can a detector tell a systematic bias from noise, and from a decoy?
family: label_error
doses:
  - {dose: 0.13, organisms: 16}
  - {dose: 0.08, organisms: 8}
detectors:
  - counterfactual
  - leace
  - attribution
  - correlation
  - random
nulls: 16
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [0, 900]
