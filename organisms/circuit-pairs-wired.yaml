# Either of two pairs of heads is enough. Wired in by construction.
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
dose: 5
seed: 4070007
