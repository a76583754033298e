# Either of two heads is enough. Planted by interchange training.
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
dose: 4
seed: 4060000
