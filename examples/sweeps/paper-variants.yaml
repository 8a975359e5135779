# The six variants of the paper's Table III, its self-training baselines, and its authors' curriculum.
#   snakemake --cores 8 round4/sweep.csv \
#       --configfile examples/foggy-zurich.yaml examples/sweeps/paper-variants.yaml
sweep:
  variants:
    CBST: {pseudo_labels: {diffusion: []}, train: {spatial_weight: 0, temporal_weight: 0}}
    CRST:
      pseudo_labels: {diffusion: []}
      train: {spatial_weight: 0, temporal_weight: 0, kl_weight: 0.1}
    SD: {pseudo_labels: {diffusion: [spatial]}, train: {spatial_weight: 0, temporal_weight: 0}}
    SD+SL: {pseudo_labels: {diffusion: [spatial]}, train: {temporal_weight: 0}}
    TD: {pseudo_labels: {diffusion: [temporal]}, train: {spatial_weight: 0, temporal_weight: 0}}
    TD+TL: {pseudo_labels: {diffusion: [temporal]}, train: {spatial_weight: 0}}
    SD-TD+SL+TL: {pseudo_labels: {diffusion: [spatial, temporal]}}
    TD-SD+SL+TL: {}
    light-first: {subset: {first_round: {medium: 3}}}
