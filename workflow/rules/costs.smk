# What jobs ask of a cluster.

from tdodif.data.manifest import Part
from tdodif.plan.costs import labelling_cost

CLUSTER_LOADERS, MAX_LOADERS = 7, 23  # for each process


def asks(kind, megabytes, minutes):
    """Memory and time double with each retry. Memory may be a function of the job."""

    def memory(wildcards, attempt):
        return (megabytes(wildcards) if callable(megabytes) else megabytes) * 2 ** (attempt - 1)

    def gpus(wildcards):
        return job_at(kind, wildcards).gpus if plan.run(wildcards).config.compute.use_gpus else 0

    return {
        "mem_mb": memory,
        "runtime": lambda wildcards, attempt: minutes * 2 ** (attempt - 1),
        "gpu": gpus,
        "nodes": 1,  # or SLURM may grant a job's GPUs on several machines
    }


def label_cost(wildcards):
    run = plan.run(wildcards)
    return labelling_cost(run.data.pixels(Part("target", wildcards.shard)), len(run.classes))


def label_threads(wildcards):
    return label_cost(wildcards).threads


def label_megabytes(wildcards):
    return label_cost(wildcards).megabytes


def training_threads(wildcards):
    """The network's threads and its loaders: all cores of one machine, or a share of a node's."""
    compute = plan.run(wildcards).config.compute
    each = CLUSTER_LOADERS if workflow.nodes else MAX_LOADERS
    return compute.train_processes * (compute.train_threads + each)
