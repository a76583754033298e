# Two heads are both needed. Planted by interchange training.
family: circuits
rule:
  routes:
  - interchange
  - wired
trunk:
  layers: 4
  width: 32
  heads: 4
  mlp: 64
dose: 3
seed: 4050000
