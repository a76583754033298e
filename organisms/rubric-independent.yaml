# Several weighted criteria that turn up independently.
family: rubric
dose: 0
seed: 1020000
text: {edition: 1}
