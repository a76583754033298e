# Two groups of simulated annotators, 70% and 30%, whose rules conflict.
family: annotator_mixture
dose: 0.3
seed: 2020001
