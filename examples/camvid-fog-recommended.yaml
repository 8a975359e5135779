# The default model and recipe, from CamVid by day to CamVid in fog, sized for a CPU.
#   snakemake --cores 8 round4/eval.csv --configfile examples/camvid-fog-recommended.yaml \
#       --directory runs/camvid-fog --config data_root=/path/that/holds/camvid
classes: camvid
source: {layout: folder, images: camvid/day/images, labels: camvid/day/labels}
target: {layout: folder, images: camvid/fog/train/images, labels: camvid/fog/train/labels}
test:
  fog: {layout: folder, images: camvid/fog/test/images, labels: camvid/fog/test/labels}
model: {name: timm/vit_small_patch14_dinov2.lvd142m, long_side: 672}
augment: {crop: [336, 448]}
pretrain: {steps: 1200}
train: {steps: 100}
