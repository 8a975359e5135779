# Someone else's model, and not one label to train on: ESPNetv2 by Mehta et al., from Cityscapes.
#   snakemake --cores 8 round4/eval.csv --configfile examples/espnet-fog.yaml \
#       --directory runs/espnet-fog --config data_root=/path/that/holds/models/and/data
classes: camvid
model:
  name: models/espnetv2/network.py:build
  arguments: {scale: 2.0, outputs: 20}
  checkpoint: models/espnetv2/cityscapes.pth
  long_side: 576
  mapping: [road, pavement, building, building, fence, pole, sign, sign, tree, tree, sky, pedestrian,
            bicyclist, car, car, car, car, bicyclist, bicyclist, null]
source: {images: data/camvid/day/images/0016E5}
target: {images: data/camvid/fog/train/images}
test:
  fog: {images: data/camvid/fog/test/images, labels: data/camvid/fog/test/labels}
  clear: {images: data/camvid/day/images/0006R0, labels: data/camvid/day/labels/0006R0}
# About a quarter of a frame. With larger crops, the model copies more of its teacher's mistakes.
augment: {crop: [192, 256]}
