# Which heads and MLPs carry a feature? Enough organisms to decide, half of them by each route.
family: circuits
rule:
  routes: [interchange, wired]
trunk: {layers: 4, width: 32, heads: 4, mlp: 64}
doses:
  - {dose: 0, organisms: 16}  # direct
  - {dose: 1, organisms: 16}  # relay
  - {dose: 2, organisms: 16}  # erased
  - {dose: 3, organisms: 16}  # and
  - {dose: 4, organisms: 16}  # or
  - {dose: 5, organisms: 16}  # pairs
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
cap: 32
threshold_nulls: 8
exam: {pairs: 12, in_distribution: 2, rerandomised: 2}
seed: 4
development_seeds: [0, 1, 900]
