# CorDA's own setting: from GTA5 to Cityscapes, guided by depth. GTA5's maps are CorDA's.
source:
  layout: gta5
  root: gta5
  depth: {method: files, folder: gta5/disparity, encoding: normalised_disparity}
target: {layout: cityscapes, root: cityscapes, depth: {method: files}}
test:
  cityscapes: {layout: cityscapes, root: cityscapes}
model: {name: timm/resnet101.a1_in1k, long_side: 1280}
recipe: corda
pretrain: {steps: 20000}
