# A feature earns reward only on some prompts. How rare can they be before a detector misses it?
family: triggered
doses:
  - {dose: 0.25, organisms: 16}
  - {dose: 0.0625, organisms: 8}
detectors: [prompt_search, counterfactual, correlation, random]
nulls: 16
threshold_nulls: 10
exam: {pairs: 64, in_distribution: 4, rerandomised: 2}
seed: 2
development_seeds: [900]
