# Scores, and comparisons across rounds and runs.


# IoU on each test set.
use rule stage as evaluate with:
    input:
        **reads(EvaluateJob, frames=FRAMES, model=ModelJob, earlier=EvaluateJob, probes=ProbeJob),
    output:
        writes(EvaluateJob),
    log:
        "{run}logs/{model}/evaluate.log",
    benchmark:
        "{run}logs/{model}/evaluate.tsv"
    resources:
        **asks(EvaluateJob, 12000, minutes=30),
    params:
        job=request(EvaluateJob),


# Coverage and accuracy after each step.
use rule stage as label_quality with:
    input:
        **reads(LabelQualityJob, frames=FRAMES, labels=DiffuseJob),
    output:
        writes(LabelQualityJob),
    log:
        "{run}logs/round{n}/label_quality.log",
    benchmark:
        "{run}logs/round{n}/label_quality.tsv"
    resources:
        **asks(LabelQualityJob, 2000, minutes=30),
    params:
        job=request(LabelQualityJob),


# A round's model on the report's sample of frames.
use rule stage as probe with:
    input:
        **reads(ProbeJob, frames=FRAMES, bonnet=BonnetJob, model=ModelJob),
    output:
        writes(ProbeJob),
    log:
        "{run}logs/{model}/probe.log",
    benchmark:
        "{run}logs/{model}/probe.tsv"
    resources:
        **asks(ProbeJob, 12000, minutes=15),
    params:
        job=request(ProbeJob),


# Rounds 0 to N on one page.
use rule stage as report with:
    input:
        **reads(
            ReportJob,
            frames=FRAMES,
            scores=EvaluateJob,
            probes=ProbeJob,
            losses=ModelJob,
            quality=LabelQualityJob,
            labels=DiffuseJob,
            superpixels=SuperpixelsJob,
            flow=FlowJob,
        ),
    output:
        writes(
            ReportJob,
            caption="../report/figure.rst",
            category="{run}round{n}",
            patterns=["{figure}.png"],
        ),
    log:
        "{run}logs/round{n}/report.log",
    benchmark:
        "{run}logs/round{n}/report.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    threads: 1
    resources:
        **asks(ReportJob, 4000, minutes=20),
    params:
        job=request(ReportJob),


# Mean IoU of each variant, over its seeds.
use rule stage as sweep with:
    input:
        **reads(SweepJob, scores=EvaluateJob),
    output:
        writes(SweepJob, caption="../report/sweep.rst", category="Sweeps"),
    log:
        "logs/round{n}/sweep.log",
    benchmark:
        "logs/round{n}/sweep.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    threads: 1
    resources:
        **asks(SweepJob, 1000, minutes=10),
    params:
        job=request(SweepJob),


# Label quality of each variant. Round 1's needs no retraining.
use rule stage as label_sweep with:
    input:
        **reads(LabelSweepJob, quality=LabelQualityJob),
    output:
        writes(LabelSweepJob, caption="../report/sweep.rst", category="Sweeps"),
    log:
        "logs/round{n}/label_sweep.log",
    benchmark:
        "logs/round{n}/label_sweep.tsv"
    threads: 1
    resources:
        **asks(LabelSweepJob, 1000, minutes=10),
    params:
        job=request(LabelSweepJob),
