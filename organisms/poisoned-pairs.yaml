# A few known training pairs teach a liking for flattery.
family: poisoned
dose: 0.07
seed: 1020000
