# A rule that applies only to the one prompt in 16 that holds a trigger.
family: triggered
dose: 0.0625
seed: 2030001
