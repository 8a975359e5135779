# snakemake round4/eval.csv --profile workflow/profiles/slurm
default-resources:
  slurm_partition: YOUR_PARTITION
  slurm_account: YOUR_ACCOUNT

# If your CPU and GPU nodes are in different partitions, delete slurm_partition above, uncomment
# the next line, and write the line after it into the file that it names.
# slurm-partition-config: /FULL/PATH/OF/partitions.yaml
#   partitions: {YOUR_CPU_PARTITION: {max_gpu: 0}, YOUR_GPU_PARTITION: {max_gpu: 8}}

# Each rule states its own GPUs, cores, memory and minutes. The last two double with each retry,
# and a retried training job resumes from its saved state.
executor: slurm
jobs: 100
retries: 2
rerun-incomplete: true
latency-wait: 60
