# The paper's Fig. 11. Give it after another config, and make round4/sweep.csv.
sweep:
  grid: {subset.fraction: [0.1, 0.2, 0.4, 0.6, 0.8, 1.0]}
