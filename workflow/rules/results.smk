# Comparisons across rounds and runs.


rule probe:
    """A round's model on the report's sample of frames."""
    input:
        inputs(results.probe),
    output:
        "{run}round{n}/probe.h5",
    log:
        "{run}logs/round{n}/probe.log",
    benchmark:
        "{run}logs/round{n}/probe.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=growing(12000),
        runtime=growing(15),
        gpu=gpus(),
    params:
        job=request(results.probe),
    shell:
        GPU_STAGE


rule report:
    """Rounds 0 to N on one page."""
    input:
        inputs(results.report),
    output:
        "{run}round{n}/report.html",
        "{run}round{n}/signals.csv",
        report(
            directory("{run}round{n}/figures"),
            "../report/figure.rst",
            category="{run}round{n}",
            patterns=["{figure}.png"],
        ),
    log:
        "{run}logs/round{n}/report.log",
    benchmark:
        "{run}logs/round{n}/report.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    conda:
        ENV
    resources:
        mem_mb=growing(4000),
        runtime=growing(20),
    params:
        job=request(results.report),
    shell:
        STAGE


rule sweep:
    """Mean IoU of each variant, over its seeds."""
    input:
        inputs(results.sweep),
    output:
        "round{n}/sweep.csv",
        report("round{n}/sweep.png", "../report/sweep.rst", category="Sweeps"),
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
        job=request(results.sweep),
    shell:
        STAGE


rule label_sweep:
    """Label quality of each variant. Round 1's needs no retraining."""
    input:
        inputs(results.label_sweep),
    output:
        "round{n}/label_sweep.csv",
        report("round{n}/label_sweep.png", "../report/sweep.rst", category="Sweeps"),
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
        job=request(results.label_sweep),
    shell:
        STAGE
