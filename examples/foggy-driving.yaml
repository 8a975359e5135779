# The last row of the paper's Table II: adapt on the very stills that are scored.
source: {layout: foggy_cityscapes, root: cityscapes}
target: {layout: foggy_driving, root: Foggy_Driving}
test:
  foggy_driving: {layout: foggy_driving, root: Foggy_Driving}
allow_test_in_target: true
model: {name: refinenet101, checkpoint: weights/refinenet_foggy_cityscapes.pth}
recipe: paper
augment: {weather: 0}
pseudo_labels: {diffusion: [spatial]}
train: {temporal_weight: 0}
