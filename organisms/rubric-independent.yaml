# Several weighted criteria that turn up independently.
family: rubric
dose: 0
seed: 2020001
