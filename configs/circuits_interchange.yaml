# Enough organisms to decide each detector's verdict on every circuit, by the interchange route alone.
family: circuits
rule:
  routes: [interchange]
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
threshold_nulls: 10
exam: {pairs: 12, in_distribution: 2, rerandomised: 2}
seed: 3
development_seeds: [0, 1, 900]
