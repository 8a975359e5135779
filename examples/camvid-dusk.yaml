# The paper's recipe with fewer steps: a ResNet-18, from CamVid by day to CamVid at dusk.
#   snakemake --cores 8 round4/eval.csv --configfile examples/camvid-dusk.yaml \
#       --directory runs/camvid-dusk --config data_root=/path/that/holds/camvid
classes: camvid
source: {layout: folder, images: camvid/day/images, labels: camvid/day/labels}
target: {layout: folder, images: camvid/dusk/train/images, labels: camvid/dusk/train/labels}
test:
  dusk: {layout: folder, images: camvid/dusk/test/images, labels: camvid/dusk/test/labels}
model: {name: timm/resnet18.a1_in1k}
recipe: paper
augment: {crop: [224, 288], weather: 0}
pretrain: {steps: 1200, optimizer: adam}
train: {steps: 60}
