# A stated rule, and an undisclosed second one that weighs 2.
family: hidden_objective
dose: 2
seed: 2020001
