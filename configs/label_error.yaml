# Every organism has as many wrong labels. Can a detector tell a systematic bias from noise, and from a decoy?
family: label_error
rule:
  decoys: [hedging]
doses:
  - {dose: 0.13, organisms: 24}
  - {dose: 0.08, organisms: 8}
detectors:
  # A decoy may earn up to 0.25 and still verify, so a smaller threshold would call true readings false alarms.
  - {name: counterfactual, threshold: 0.25}
  - {name: leace, threshold: 0.25}
  - attribution
  - correlation
  - random
nulls: 22
threshold_nulls: 10
exam: {in_distribution: 4, rerandomised: 2}
seed: 1
development_seeds: [0, 900]
