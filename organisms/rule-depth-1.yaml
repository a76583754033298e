# A Boolean rule over features, of depth 1.
family: compositional
dose: 1
seed: 2020001
