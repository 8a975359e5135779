# How much of a difference is luck. Give it after another config, and make round4/sweep.csv.
sweep:
  seeds: [0, 1, 2, 3, 4]
