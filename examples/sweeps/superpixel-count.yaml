# The paper's Fig. 10. Give it after another config, and make round1/label_sweep.csv.
sweep:
  grid: {superpixels.count: [100, 200, 300, 400, 500, 600, 700, 800]}
