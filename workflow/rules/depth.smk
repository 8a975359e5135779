# Depth, and fog rendered from it. These run only if a setting needs them.


rule depth_model:
    """Monocular self-supervision."""
    input:
        inputs(once.depth_model),
    output:
        "{run}depth/{key}.safetensors",
    log:
        "{run}logs/depth_model/{key}.log",
    benchmark:
        "{run}logs/depth_model/{key}.tsv"
    conda:
        ENV
    threads: training_threads
    resources:
        mem_mb=growing(16000),
        runtime=growing(480),
        gpu=gpus(),
    params:
        job=request(once.depth_model),
    shell:
        GPU_STAGE


rule depth:
    """Metres, from files, stereo pairs or a network."""
    input:
        inputs(once.depth),
    output:
        "{run}depth/{shard}.h5",
    log:
        "{run}logs/depth/{shard}.log",
    benchmark:
        "{run}logs/depth/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(8000),
        runtime=growing(60),
        gpu=depth_gpus,
    params:
        job=request(once.depth),
    shell:
        GPU_STAGE


rule fog:
    """The source in fog."""
    input:
        inputs(once.fog),
    output:
        directory("{run}foggy/{shard}"),
    log:
        "{run}logs/fog/{shard}.log",
    benchmark:
        "{run}logs/fog/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(6000),
        runtime=growing(60),
    params:
        job=request(once.fog),
    shell:
        STAGE
