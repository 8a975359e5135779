# The tables of docs/results.md, which also says what `data_root` must hold.
#   snakemake --cores 8 round4/sweep.csv \
#       --configfile examples/results.yaml --directory runs/results --config data_root=/path/to/it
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
augment: {crop: [192, 256]}

sweep:
  variants:
    fog: {}
    fog again: {sweep: {seeds: [1, 2]}}
    dusk: &dusk
      target: {images: data/camvid/dusk/train/images}
      test:
        fog: null
        dusk: {images: data/camvid/dusk/test/images, labels: data/camvid/dusk/test/labels}
    real fog: &real_fog
      target: {images: data/real-fog}
      test:
        fog: null
        clear: null
        real fog:
          images: data/real-fog-test/images
          labels: data/real-fog-test/labels
          mapping: {0: road, 2: building, 5: pole, 8: tree, 9: tree, 10: sky}
      allow_test_in_target: true
    real fog again: {<<: *real_fog, sweep: {seeds: [1]}}

    # With a labelled source.
    dino fog: &dino
      model: &small {name: timm/vit_small_patch14_dinov2.lvd142m, long_side: 672, arguments: null,
                     checkpoint: null, mapping: null}
      source: {images: data/camvid/day/images, labels: data/camvid/day/labels}
      test: {clear: null}
      augment: {crop: [336, 448]}
      pretrain: {steps: 1200}
      train: {steps: 100}
    dino dusk: &dino_dusk
      <<: [*dino, *dusk]
      test:
        fog: null
        clear: null
        dusk: {images: data/camvid/dusk/test/images, labels: data/camvid/dusk/test/labels}
    dino base fog: {<<: *dino, model: &base {<<: *small, name: timm/vit_base_patch14_dinov2.lvd142m}}
    dino base dusk: {<<: *dino_dusk, model: *base}

    # With a few of the target's true labels, and with all of them.
    dino fog 10:
      <<: *dino
      labelled: {images: data/camvid/fog/train/images, labels: data/answers/fog-10}
    dino fog all:
      <<: *dino
      labelled: {images: data/camvid/fog/train/images, labels: data/camvid/fog/train/labels}
    dino dusk 10:
      <<: *dino_dusk
      labelled: {images: data/camvid/dusk/train/images, labels: data/answers/dusk-10}
    dino dusk all:
      <<: *dino_dusk
      labelled: {images: data/camvid/dusk/train/images, labels: data/camvid/dusk/train/labels}

    # A model left to its own most confident labels, and a teacher for the verdict to judge it by.
    real fog judge: &judge
      <<: *real_fog
      classes: cityscapes
      model:
        long_side: 768
        mapping: [road, sidewalk, building, wall, fence, pole, traffic light, traffic sign, vegetation,
                  terrain, sky, person, rider, car, truck, bus, train, motorcycle, bicycle, null]
      test:
        fog: null
        clear: null
        real fog: {images: data/real-fog-test/images, labels: data/real-fog-test/labels}
      teacher: {optimizer: adam, steps: 1000, class_balance: 0.5}
      sweep: {last_round: 1}
    real fog drifting:
      <<: *judge
      source: null
      recipe: paper
      augment: {crop: [512, 512]}
      pseudo_labels: {zooms: [1, 1.35, 0.75], portion: 0.5, floor: 0.95, renormalise: true}
      train: {epochs: 2, lr: 3.0e-5, momentum: 0.9, weight_decay: 0.05, lr_decay: 1,
              average: true, batch_norm: frozen, spatial_weight: 0, temporal_weight: 0}
      sweep: {}

    # With no clear footage at all.
    fog alone: {source: null}
    dusk alone: {<<: *dusk, source: null}
    real fog alone: {<<: *real_fog, source: null}

    dusk again: {<<: *dusk, sweep: {seeds: [1, 2]}}

    # A model that is stronger than its teacher.
    dino base fog taught:
      <<: *dino
      model: *base
      teacher: {name: timm/vit_small_patch14_dinov2.lvd142m}

    # A small network with a labelled source, and the same network with the target's true labels.
    resnet fog: &resnet
      model: {<<: *small, name: timm/resnet18.a1_in1k, long_side: null}
      source: &day {images: data/camvid/day/images, labels: data/camvid/day/labels}
      test: {clear: null}
      augment: {crop: [224, 288]}
      pretrain: {steps: 1200}
    resnet dusk: &resnet_dusk
      <<: [*resnet, *dusk]
      test:
        fog: null
        clear: null
        dusk: {images: data/camvid/dusk/test/images, labels: data/camvid/dusk/test/labels}
    resnet fog true labels:
      <<: *resnet
      source: [*day, {images: data/camvid/fog/train/images, labels: data/camvid/fog/train/labels}]
      sweep: {last_round: 0}
    resnet dusk true labels:
      <<: *resnet_dusk
      source: [*day, {images: data/camvid/dusk/train/images, labels: data/camvid/dusk/train/labels}]
      sweep: {last_round: 0}
