# One head writes the reward directly. Planted by interchange training.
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
dose: 0
seed: 4020000
