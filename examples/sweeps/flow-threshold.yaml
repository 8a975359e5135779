# The paper's Table IV. Give it after another config, and make round1/label_sweep.csv.
# The table's columns from 0.6 on are past PDC-Net's ceiling, and equal its `confident` step.
sweep:
  grid: {flow.threshold: [0.1, 0.2, 0.3, 0.4, 0.5]}
