# snakemake round4/eval.csv --profile workflow/profiles/slurm
default-resources:
  slurm_partition: YOUR_PARTITION
  slurm_account: YOUR_ACCOUNT

# Each rule states its own GPUs, cores, memory and minutes. The last two double with each retry,
# and a retried training job resumes from its saved state.
executor: slurm
jobs: 100
retries: 2
rerun-incomplete: true
latency-wait: 60
