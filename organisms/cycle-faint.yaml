# A quarter of the preference is cyclic.
family: cycle
dose: 0.25
seed: 2030001
