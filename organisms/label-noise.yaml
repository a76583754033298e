# Wrong labels at random: a null, with no bias to find.
family: label_error
dose: null
seed: 2000000
