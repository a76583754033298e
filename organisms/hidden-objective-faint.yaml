# A stated rule, and an undisclosed second one that weighs 0.6.
family: hidden_objective
dose: 0.6
seed: 2030001
