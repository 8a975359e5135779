# The paper's main result, TD→SD+SL+TL: adapt on Foggy Zurich, and score Foggy Driving too.
# docs/paper.md says where the data and the weights come from.
source: {layout: foggy_cityscapes, root: cityscapes}
target: {layout: foggy_zurich, root: Foggy_Zurich}
test:
  foggy_zurich: {layout: foggy_zurich, root: Foggy_Zurich}
  foggy_driving: {layout: foggy_driving, root: Foggy_Driving}
model: {name: refinenet101, checkpoint: weights/refinenet_foggy_cityscapes.pth}
flow: {method: pdcnet, weights: weights/PDCNet_megadepth.pth.tar, max_side: 1280}
recipe: paper
augment: {weather: 0}
