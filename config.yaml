# The demo: a rendered street in clear weather, and another street in fog. It needs no download.
# A file given with --configfile starts from the defaults in docs/settings.md, never from this one.

classes: [sky, building, pole, road, pavement, tree, sign, car]
palette:
  - [70, 130, 180]
  - [110, 110, 110]
  - [235, 235, 235]
  - [128, 64, 128]
  - [244, 35, 232]
  - [107, 142, 35]
  - [220, 220, 0]
  - [0, 0, 142]

source:
  layout: street
  street: {seed: 1, frames: 160}
  depth: {method: files}
target:
  layout: street
  street: {seed: 2, frames: 64, fog: 0.04}
  depth: {method: files}
test:
  fog:
    layout: street
    street: {seed: 3, frames: 32, fog: 0.04}

# timm's smallest ResNet, which trains from scratch on a laptop.
model: {name: timm/test_resnet, pretrained: false}
teacher: null  # it would need a download
augment: {crop: [96, 128], weather: 0}
pretrain: {steps: 500}
superpixels: {count: 150}
pseudo_labels: {portion: 0.7, floor: 0.9}  # with no teacher, only the surer labels help
train: {steps: 40, restyle: 1}
