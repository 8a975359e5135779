"""Comparisons across rounds and runs."""


rule sweep:
    """Mean IoU of each variant, over its seeds."""
    input:
        inputs(sweeps.sweep),
    output:
        "round{n}/sweep.csv",
        "round{n}/sweep.png",
    log:
        "logs/round{n}/sweep.log",
    benchmark:
        "logs/round{n}/sweep.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    conda:
        ENV
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        job=request(sweeps.sweep),
    shell:
        STAGE


rule label_sweep:
    """Label quality of each variant. Round 1's needs no retraining."""
    input:
        inputs(sweeps.label_sweep),
    output:
        "round{n}/label_sweep.csv",
        "round{n}/label_sweep.png",
    log:
        "logs/round{n}/label_sweep.log",
    benchmark:
        "logs/round{n}/label_sweep.tsv"
    conda:
        ENV
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        job=request(sweeps.label_sweep),
    shell:
        STAGE
