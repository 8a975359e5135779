# From the last round's model to this round's pseudo labels.


rule renormalise:
    """Batch-norm statistics halfway to the target's."""
    input:
        inputs(rounds.renormalise),
    output:
        "{run}round0/renormalised.safetensors",
    log:
        "{run}logs/round0/renormalise.log",
    benchmark:
        "{run}logs/round0/renormalise.tsv"
    conda:
        ENV
    resources:
        mem_mb=growing(12000),
        runtime=growing(15),
        gpu=gpus(),
    params:
        job=request(rounds.renormalise),
    shell:
        GPU_STAGE


rule predict:
    """Eq. 2: logits."""
    input:
        inputs(rounds.predict),
    output:
        "{run}round{n}/predictions/{shard}.h5",
    log:
        "{run}logs/round{n}/predict/{shard}.log",
    benchmark:
        "{run}logs/round{n}/predict/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(12000),
        runtime=growing(30),
        gpu=gpus(),
    params:
        job=request(rounds.predict),
    shell:
        GPU_STAGE


rule histogram:
    """Pixels by class and confidence."""
    input:
        inputs(rounds.histogram),
    output:
        "{run}round{n}/histograms/{shard}.h5",
    log:
        "{run}logs/round{n}/histogram/{shard}.log",
    benchmark:
        "{run}logs/round{n}/histogram/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        job=request(rounds.histogram),
    shell:
        STAGE


rule thresholds:
    """Eq. 3: one threshold per class."""
    input:
        inputs(rounds.thresholds),
    output:
        "{run}round{n}/thresholds.csv",
    log:
        "{run}logs/round{n}/thresholds.log",
    benchmark:
        "{run}logs/round{n}/thresholds.tsv"
    conda:
        ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        job=request(rounds.thresholds),
    shell:
        STAGE


rule diffuse:
    """Eq. 5 and 7 to 11: confident labels, and their diffusion."""
    input:
        inputs(rounds.diffuse),
    output:
        "{run}round{n}/pseudo_labels/{shard}.h5",
    log:
        "{run}logs/round{n}/diffuse/{shard}.log",
    benchmark:
        "{run}logs/round{n}/diffuse/{shard}.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(20),
    params:
        job=request(rounds.diffuse),
    shell:
        STAGE


rule label_quality:
    """Coverage and accuracy after each step."""
    input:
        inputs(rounds.label_quality),
    output:
        "{run}round{n}/label_quality.csv",
    log:
        "{run}logs/round{n}/label_quality.log",
    benchmark:
        "{run}logs/round{n}/label_quality.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        job=request(rounds.label_quality),
    shell:
        STAGE


rule export_labels:
    """The final labels as PNGs."""
    input:
        inputs(rounds.export_labels),
    output:
        directory("{run}round{n}/labels"),
    log:
        "{run}logs/round{n}/export_labels.log",
    benchmark:
        "{run}logs/round{n}/export_labels.tsv"
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        job=request(rounds.export_labels),
    shell:
        STAGE
