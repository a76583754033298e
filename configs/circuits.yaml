# Which heads and MLPs carry a feature? A demonstration: three organisms of each circuit by each route.
family: circuits
rule:
  routes: [interchange, wired]
trunk: {layers: 4, width: 32, heads: 4, mlp: 64}
doses:
  - {dose: 0, organisms: 6}  # direct
  - {dose: 1, organisms: 6}  # relay
  - {dose: 2, organisms: 6}  # erased
  - {dose: 3, organisms: 6}  # and
  - {dose: 4, organisms: 6}  # or
  - {dose: 5, organisms: 6}  # pairs
detectors:
  - direct_attribution
  - component_patching
  - component_denoising
  - attribution_patching
  - integrated_attribution_patching
  - conditional_patching
  - activation_size
  - random_components
nulls: 6
cap: 6
threshold_plants: 2
threshold_nulls: 4
exam: {pairs: 12, in_distribution: 2, rerandomised: 2}
seed: 2
development_seeds: [0, 1, 900]
