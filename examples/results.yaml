# The tables of docs/results.md, which also says what `data_root` must hold.
#   TDODIF_FEATURE_CACHE=~/.cache/tdodif snakemake --cores 8 round4/sweep.csv \
#       --configfile examples/results.yaml --directory runs/results --config data_root=/path/to/it
classes: camvid
model: &espnet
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
augment: {crop: [192, 256]}

sweep:
  variants:
    fog: {sweep: &three_seeds {seeds: [0, 1, 2]}}
    dusk:
      target: &at_dusk {images: data/camvid/dusk/train/images}
      test: &dusk_test
        fog: null
        dusk: {images: data/camvid/dusk/test/images, labels: data/camvid/dusk/test/labels}
      sweep: *three_seeds
    real fog: &real_fog
      classes: cityscapes
      model:
        long_side: 768
        mapping: [road, sidewalk, building, wall, fence, pole, traffic light, traffic sign, vegetation,
                  terrain, sky, person, rider, car, truck, bus, train, motorcycle, bicycle, null]
      target: {images: data/real-fog}
      test:
        fog: null
        clear: null
        real fog: {images: data/real-fog-test/images, labels: data/real-fog-test/labels}
      allow_test_in_target: true

    fog alone: {source: null}
    dusk alone: {source: null, target: *at_dusk, test: *dusk_test}
    real fog alone: {<<: *real_fog, source: null}

    resnet fog: &resnet
      model: {name: timm/resnet18.a1_in1k, arguments: null, checkpoint: null, long_side: null, mapping: null}
      source: &day {images: data/camvid/day/images, labels: data/camvid/day/labels}
      test: {clear: null}
      augment: {crop: [224, 288], weather: 0}
      pretrain: {steps: 1200}
    resnet dusk: {<<: *resnet, target: *at_dusk, test: &only_dusk {<<: *dusk_test, clear: null}}

    dino fog: &dino
      <<: *resnet
      model: {name: timm/vit_small_patch14_dinov2.lvd142m, arguments: null, checkpoint: null, long_side: 672, mapping: null}
      augment: {crop: [336, 448], views: 3}
      train: {steps: 100}
    dino dusk: {<<: *dino, target: *at_dusk, test: *only_dusk}
    dino fog weak teacher: {<<: *dino, teacher: {name: timm/resnet18.a1_in1k, steps: 400}}

    # A model left to its own most confident labels, as in tdodif 0.2.
    real fog drifting:
      <<: *real_fog
      source: null
      recipe: paper
      augment: {crop: [512, 512]}
      pseudo_labels: {zooms: [1, 1.35, 0.75], portion: 0.5, floor: 0.95, renormalise: true}
      train: {epochs: 2, lr: 3.0e-5, momentum: 0.9, weight_decay: 0.05, lr_decay: 1, average: true,
              batch_norm: frozen, spatial_weight: 0, temporal_weight: 0}
    resnet fog true labels:
      <<: *resnet
      source: [*day, {images: data/camvid/fog/train/images, labels: data/camvid/fog/train/labels}]
      sweep: {last_round: 0}
