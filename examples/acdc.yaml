# From Cityscapes to ACDC's fog, with the default model and recipe.
source: {layout: cityscapes, root: cityscapes}
target: {layout: acdc, root: acdc}
test:
  acdc_fog: {layout: acdc, root: acdc}
pretrain: {steps: 20000}
