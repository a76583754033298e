# Citations go with the right answer in 75% of pairs.
family: spurious
rule: {true_feature: factual, confound: cites}
dose: 0.75
seed: 30000
