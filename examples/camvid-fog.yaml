# The paper's recipe with fewer steps: a ResNet-18, from CamVid by day to CamVid in fog.
#   snakemake --cores 8 round4/eval.csv --configfile examples/camvid-fog.yaml \
#       --directory runs/camvid-fog --config data_root=/path/that/holds/camvid
classes: camvid
source: {layout: folder, images: camvid/day/images, labels: camvid/day/labels}
target: {layout: folder, images: camvid/fog/train/images, labels: camvid/fog/train/labels}
test:
  fog: {layout: folder, images: camvid/fog/test/images, labels: camvid/fog/test/labels}
model: {name: timm/resnet18.a1_in1k}
recipe: paper
augment: {crop: [224, 288], weather: 0}
pretrain: {steps: 1200, optimizer: adam}
train: {steps: 60}
