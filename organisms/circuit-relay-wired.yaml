# A head passes the feature to an MLP, which writes the reward. Wired in by construction.
family: circuits
rule: {routes: [interchange, wired]}
trunk: {layers: 4, width: 32, heads: 4, mlp: 64}
dose: 1
seed: 2030001
text: {edition: 1}
