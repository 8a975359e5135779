# What is made once from the frames.


rule render:
    """A video's frames, or the demo street."""
    input:
        inputs(once.render),
    output:
        directory("rendered/{origin}"),
    log:
        "logs/render/{origin}.log",
    benchmark:
        "logs/render/{origin}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(120),
    params:
        job=request(once.render),
    shell:
        STAGE


rule frames:
    """Checks the inputs, and lists their sequences, order, pairs and shards."""
    output:
        "{run}frames.csv",
    log:
        "{run}logs/frames.log",
    benchmark:
        "{run}logs/frames.tsv"
    localrule: True
    conda:
        ENV
    threads: 4
    resources:
        # Not a parameter, whose change would rerun everything: see Plan.refresh_manifests.
        job=request(once.frames),
    shell:
        STAGE.replace("params.job", "resources.job")


rule superpixels:
    """SLIC."""
    input:
        inputs(once.superpixels),
    output:
        "{run}superpixels/{shard}.h5",
    log:
        "{run}logs/superpixels/{shard}.log",
    benchmark:
        "{run}logs/superpixels/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(20),
    params:
        job=request(once.superpixels),
    shell:
        STAGE


rule flow:
    """Eq. 6: flow and raw confidence."""
    input:
        inputs(once.flow),
    output:
        "{run}flow/{shard}.h5",
    log:
        "{run}logs/flow/{shard}.log",
    benchmark:
        "{run}logs/flow/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(12000),
        runtime=growing(60),
        gpu=gpus(flow_gpus),
    params:
        job=request(once.flow),
    shell:
        GPU_STAGE
