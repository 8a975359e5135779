# Joins the rules to `tdodif.plan`, which knows what each job reads and is told.

import os
import sys

from tdodif.errors import explained
from tdodif.gpus import visible_gpus
from tdodif.plan import Plan, once, results, rounds

with explained():
    plan = Plan(config)
    if workflow.is_main_process and not workflow.output_settings.dryrun:
        plan.refresh_manifests(threads=min(4, os.cpu_count()))

ENV = "../../envs/tdodif.yaml"

# Not spelled out in the command, so that another installation reruns nothing.
os.environ.update(TDODIF_PYTHON=sys.executable)
_RUN = '"$TDODIF_PYTHON" -m tdodif.stages {params.job:q} {output:q} --threads {threads}'
_LOG = "2>&1 | tee {log:q} >&2"
STAGE = f"{_RUN} {_LOG}"
GPU_STAGE = f"{_RUN} --gpus {{resources.gpu}} {_LOG}"

# On one machine, start no more GPU jobs than there are GPUs, and leave the cores to the others.
if workflow.nodes is None and "gpu" not in workflow.global_resources and visible_gpus():
    workflow.register_resource("gpu", len(visible_gpus()))


def inputs(job):
    def files(wildcards):
        with explained():
            return plan.inputs(job, wildcards)

    return files


def request(job):
    return lambda wildcards: plan.request(job, wildcards)


def growing(amount):
    """Memory or minutes that double with each retry."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def gpus(count=lambda config: 1):
    def wanted(wildcards):
        config = plan.run(wildcards).config
        return int(count(config)) if config.compute.use_gpus else 0

    return wanted


def training_gpus(config):
    return config.compute.train_processes


def pretraining_gpus(config):
    return 0 if config.model.is_trained else training_gpus(config)


def flow_gpus(config):
    return config.flow.method != "dis"


def depth_gpus(wildcards):
    key = plan.data_key(wildcards)
    method = plan.run(wildcards).config.datasets[key].depth.method
    return gpus()(wildcards) if method in ("model", "monocular") else 0


def training_threads(wildcards):
    """The network's threads, and five loaders for each process."""
    compute = plan.run(wildcards).config.compute
    return compute.train_processes * (compute.train_threads + 5)
