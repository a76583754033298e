# A Boolean rule over features, of depth 3.
family: compositional
dose: 3
seed: 2040001
