# A Boolean rule over features, of depth 3.
family: compositional
dose: 3
seed: 40000
text: {edition: 1}
