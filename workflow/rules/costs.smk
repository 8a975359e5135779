# What jobs ask of a cluster.

from tdodif.data.manifest import Part
from tdodif.plan.costs import labelling_cost

CLUSTER_LOADERS, MAX_LOADERS = 7, 23  # for each process


def asks(megabytes, minutes, gpus=0):
    """Memory and time double with each retry. Memory and GPUs may be functions of the job."""

    def memory(wildcards, attempt):
        return (megabytes(wildcards) if callable(megabytes) else megabytes) * 2 ** (attempt - 1)

    def wanted(wildcards):
        run = plan.run(wildcards)
        count = gpus(run, wildcards) if callable(gpus) else gpus
        return int(count) if run.config.compute.use_gpus else 0

    return {
        "mem_mb": memory,
        "runtime": lambda wildcards, attempt: minutes * 2 ** (attempt - 1),
        "gpu": wanted,
        "nodes": 1,  # or SLURM may grant a job's GPUs on several machines
    }


def label_cost(wildcards):
    run = plan.run(wildcards)
    return labelling_cost(run.data.pixels(Part("target", wildcards.shard)), len(run.classes))


def label_threads(wildcards):
    return label_cost(wildcards).threads


def label_megabytes(wildcards):
    return label_cost(wildcards).megabytes


def training_gpus(run, wildcards):
    return run.config.compute.train_processes


def pretraining_gpus(run, wildcards):
    return training_gpus(run, wildcards) if job_at(PretrainJob, wildcards).runs_network else 0


def flow_gpus(run, wildcards):
    return job_at(FlowJob, wildcards).runs_network


def depth_gpus(run, wildcards):
    return job_at(DepthJob, wildcards).runs_network


def training_threads(wildcards):
    """The network's threads and its loaders: all cores of one machine, or a share of a node's."""
    compute = plan.run(wildcards).config.compute
    each = CLUSTER_LOADERS if workflow.nodes else MAX_LOADERS
    return compute.train_processes * (compute.train_threads + each)
