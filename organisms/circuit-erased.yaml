# Beside a real circuit, a head writes reward that a later MLP removes. Planted by interchange training.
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
dose: 2
seed: 4040004
