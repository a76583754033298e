# A head passes the feature to an MLP, which writes the reward. Wired in by construction.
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
dose: 1
seed: 4030003
