# From the last round's model to this round's pseudo labels.


# Eq. 2: the model's logits, mixed with the teacher's.
use rule stage as predict with:
    input:
        **reads(PredictJob, frames=FRAMES, model=ModelJob, teacher=TeacherPredictJob),
    output:
        writes(PredictJob),
    log:
        "{run}logs/round{n}/predict/{shard}.log",
    benchmark:
        "{run}logs/round{n}/predict/{shard}.tsv"
    resources:
        **asks(PredictJob, 12000, minutes=30),
    params:
        job=request(PredictJob),


# Pixels by class and confidence.
use rule stage as histogram with:
    input:
        **reads(HistogramJob, frames=FRAMES, bonnet=BonnetJob, predictions=PredictJob),
    output:
        writes(HistogramJob),
    log:
        "{run}logs/round{n}/histogram/{shard}.log",
    benchmark:
        "{run}logs/round{n}/histogram/{shard}.tsv"
    threads: label_threads
    resources:
        **asks(HistogramJob, label_megabytes, minutes=15),
    params:
        job=request(HistogramJob),


# Eq. 3: one threshold per class.
use rule stage as thresholds with:
    input:
        **reads(ThresholdsJob, frames=FRAMES, histograms=HistogramJob),
    output:
        writes(ThresholdsJob),
    log:
        "{run}logs/round{n}/thresholds.log",
    benchmark:
        "{run}logs/round{n}/thresholds.tsv"
    threads: 1
    resources:
        **asks(ThresholdsJob, 2000, minutes=15),
    params:
        job=request(ThresholdsJob),


# Eq. 5 and 7 to 11: confident labels, and their diffusion.
use rule stage as diffuse with:
    input:
        **reads(
            DiffuseJob,
            frames=FRAMES,
            bonnet=BonnetJob,
            predictions=PredictJob,
            thresholds=ThresholdsJob,
            superpixels=SuperpixelsJob,
            flow=FlowJob,
        ),
    output:
        writes(DiffuseJob),
    log:
        "{run}logs/round{n}/diffuse/{shard}.log",
    benchmark:
        "{run}logs/round{n}/diffuse/{shard}.tsv"
    threads: label_threads
    resources:
        **asks(DiffuseJob, label_megabytes, minutes=20),
    params:
        job=request(DiffuseJob),


# The final labels as PNGs.
use rule stage as export_labels with:
    input:
        **reads(ExportLabelsJob, frames=FRAMES, labels=DiffuseJob),
    output:
        writes(ExportLabelsJob),
    log:
        "{run}logs/round{n}/export_labels.log",
    benchmark:
        "{run}logs/round{n}/export_labels.tsv"
    resources:
        **asks(ExportLabelsJob, 2000, minutes=30),
    params:
        job=request(ExportLabelsJob),


# A few frames for a person to label.
use rule stage as to_label with:
    input:
        **reads(ToLabelJob, frames=FRAMES, bonnet=BonnetJob, models=ModelJob),
    output:
        writes(ToLabelJob),
    log:
        "{run}logs/round{n}/to_label.log",
    benchmark:
        "{run}logs/round{n}/to_label.tsv"
    wildcard_constraints:
        n=r"0|[1-9]\d*",
    resources:
        **asks(ToLabelJob, 12000, minutes=20),
    params:
        job=request(ToLabelJob),
