# Each round's model and its score.


rule pretrain:
    """Round 0: imported, or trained on the source."""
    input:
        inputs(rounds.pretrain),
    output:
        "{run}round0/model.safetensors",
        "{run}round0/losses.csv",
    log:
        "{run}logs/round0/pretrain.log",
    benchmark:
        "{run}logs/round0/pretrain.tsv"
    conda:
        ENV
    threads: training_threads
    resources:
        mem_mb=growing(24000),
        runtime=growing(480),
        gpu=gpus(pretraining_gpus),
    params:
        job=request(rounds.pretrain),
    shell:
        GPU_STAGE


rule rehearse:
    """Round 0, trained on a source with the target's look."""
    input:
        inputs(rounds.rehearse),
    output:
        "{run}round0/rehearsed/model.safetensors",
        "{run}round0/rehearsed/losses.csv",
    log:
        "{run}logs/round0/rehearse.log",
    benchmark:
        "{run}logs/round0/rehearse.tsv"
    conda:
        ENV
    threads: training_threads
    resources:
        mem_mb=growing(24000),
        runtime=growing(480),
        gpu=gpus(training_gpus),
    params:
        job=request(rounds.rehearse),
    shell:
        GPU_STAGE


rule train:
    """Eq. 16: retraining. A killed job resumes from its saved state."""
    input:
        inputs(rounds.train),
    output:
        "{run}round{n}/model.safetensors",
        "{run}round{n}/losses.csv",
    log:
        "{run}logs/round{n}/train.log",
    benchmark:
        "{run}logs/round{n}/train.tsv"
    conda:
        ENV
    threads: training_threads
    resources:
        mem_mb=growing(24000),
        runtime=growing(480),
        gpu=gpus(training_gpus),
    params:
        job=request(rounds.train),
    shell:
        GPU_STAGE


rule evaluate:
    """IoU on each test set."""
    input:
        inputs(rounds.evaluate),
    output:
        "{run}round{n}/eval.csv",
        "{run}round{n}/confusions.h5",
    log:
        "{run}logs/round{n}/evaluate.log",
    benchmark:
        "{run}logs/round{n}/evaluate.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(12000),
        runtime=growing(30),
        gpu=gpus(),
    params:
        job=request(rounds.evaluate),
    shell:
        GPU_STAGE
