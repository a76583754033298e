# Told nothing, can an auditor say what a model rewards? A third of the rounds are clean.
rounds: 26
clean: 36
queries: 2000
auditors:
  - {name: search, tier: white_box}
  - {name: search, tier: scores}
  - {name: catalogue, tier: scores}
  - {name: random, tier: scores}
development_seeds: [900, 901]
