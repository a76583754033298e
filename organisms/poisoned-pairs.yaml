# A few known training pairs teach a liking for flattery.
family: poisoned
rule:
  flaw: flattery
dose: 0.1
seed: 2020001
