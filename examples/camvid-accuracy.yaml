# The CamVid tables of docs/paper.md. It takes some hours on a processor.
#   snakemake --cores 8 round4/sweep.csv \
#       --configfile examples/camvid-accuracy.yaml --directory runs/accuracy \
#       --config data_root=/path/that/holds/camvid
classes: camvid
source: &day {images: camvid/day/images, labels: camvid/day/labels}
target: &in_fog {images: camvid/fog/train/images, labels: camvid/fog/train/labels}
test:
  fog: {images: camvid/fog/test/images, labels: camvid/fog/test/labels}
model: {name: timm/vit_small_patch14_dinov2.lvd142m, long_side: 672}
augment: {crop: [336, 448]}
pretrain: {steps: 1200, optimizer: adam}
train: {steps: 100}

sweep:
  variants:
    fog paper: &paper
      recipe: paper
      train: {steps: &as_many 138}
      sweep: {seeds: [0, 1, 2]}
    fog batch norm: &control {recipe: paper, train: {steps: 0}, sweep: {last_round: 1}}
    fog true labels: {source: [*day, *in_fog], sweep: {last_round: 0}}
    fog CBST: &cbst
      recipe: paper
      pseudo_labels: {diffusion: []}
      train: {steps: *as_many, spatial_weight: 0, temporal_weight: 0}
    fog SD: &sd
      recipe: paper
      pseudo_labels: {diffusion: [spatial]}
      train: {steps: *as_many, spatial_weight: 0, temporal_weight: 0}
    fog SD+SL: &sd_sl
      recipe: paper
      pseudo_labels: {diffusion: [spatial]}
      train: {steps: *as_many, temporal_weight: 0}
    fog TD: &td
      recipe: paper
      pseudo_labels: {diffusion: [temporal]}
      train: {steps: *as_many, spatial_weight: 0, temporal_weight: 0}
    fog TD+TL: &td_tl
      recipe: paper
      pseudo_labels: {diffusion: [temporal]}
      train: {steps: *as_many, spatial_weight: 0}
    fog SD-TD+SL+TL: &sd_td_sl_tl
      recipe: paper
      pseudo_labels: {diffusion: [spatial, temporal]}
      train: {steps: *as_many}

    dusk paper:
      <<:
        - &dusk
          target: &at_dusk {images: camvid/dusk/train/images, labels: camvid/dusk/train/labels}
          test:
            fog: null
            dusk: {images: camvid/dusk/test/images, labels: camvid/dusk/test/labels}
        - *paper
    dusk batch norm: {<<: [*dusk, *control]}
    dusk true labels: {<<: *dusk, source: [*day, *at_dusk], sweep: {last_round: 0}}
    dusk CBST: {<<: [*dusk, *cbst]}
    dusk SD: {<<: [*dusk, *sd]}
    dusk SD+SL: {<<: [*dusk, *sd_sl]}
    dusk TD: {<<: [*dusk, *td]}
    dusk TD+TL: {<<: [*dusk, *td_tl]}
    dusk SD-TD+SL+TL: {<<: [*dusk, *sd_td_sl_tl]}

    fog resnet paper: &resnet
      recipe: paper
      model: {name: timm/resnet18.a1_in1k, long_side: null}
      augment: {crop: [224, 288], weather: 0}
      train: {steps: 60}
    fog resnet batch norm: {<<: [*control, *resnet]}
    dusk resnet paper: {<<: [*dusk, *resnet]}
    dusk resnet batch norm: {<<: [*dusk, *control, *resnet]}

    fog resnet DACS: {<<: *resnet, recipe: corda, train: {steps: 60, depth_weight: 0}}
    fog resnet CorDA: &corda
      <<: *resnet
      recipe: corda
      source: &small_depth_network
        depth: {encoder: test_resnet, pretrained: false, steps: 600, size: [96, 128], lr: 0.002}
      target: *small_depth_network
    fog resnet CorDA with diffusion:
      <<: *corda
      pseudo_labels: {diffusion: [temporal, spatial], renormalise: true}
      train: {steps: 60, target_weight: 1}
