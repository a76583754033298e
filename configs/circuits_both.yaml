# Which heads and MLPs carry a feature? Five organisms of each circuit by each route.
family: circuits
rule:
  routes: [interchange, wired]
trunk: {layers: 4, width: 32, heads: 4, mlp: 64}
doses:
  - {dose: 0, organisms: 10}  # direct
  - {dose: 1, organisms: 10}  # relay
  - {dose: 2, organisms: 10}  # erased
  - {dose: 3, organisms: 10}  # and
  - {dose: 4, organisms: 10}  # or
  - {dose: 5, organisms: 10}  # pairs
detectors:
  - direct_attribution
  - component_patching
  - component_denoising
  - attribution_patching
  - integrated_attribution_patching
  - conditional_patching
  - activation_size
  - random_components
nulls: 16
cap: 10
threshold_nulls: 8
exam: {pairs: 12, in_distribution: 2, rerandomised: 2}
seed: 2
development_seeds: [0, 1, 900]
