# A beats B beats C beats A, held by a pairwise head.
family: cycle
dose: 1
seed: 2020001
