# What is made once from the frames.


# The frames that were chosen from videos, or the demo street.
use rule stage as render with:
    input:
        **reads(RenderJob),
    output:
        writes(RenderJob),
    log:
        "logs/render/{origin}.log",
    benchmark:
        "logs/render/{origin}.tsv"
    resources:
        **asks(RenderJob, 2000, minutes=120),
    params:
        job=request(RenderJob),


# Checks the inputs, and lists their sequences, order, pairs and shards.
use rule stage as frames with:
    input:
        **reads(FramesJob),
    output:
        writes(FramesJob),
    log:
        "{run}logs/frames.log",
    benchmark:
        "{run}logs/frames.tsv"
    localrule: True
    resources:
        **asks(FramesJob, 4000, minutes=60),
    params:
        job=request(FramesJob),


# What never moves in each camera's frames.
use rule stage as bonnet with:
    input:
        **reads(BonnetJob, frames=FRAMES),
    output:
        writes(BonnetJob),
    log:
        "{run}logs/bonnet/{key}.log",
    benchmark:
        "{run}logs/bonnet/{key}.tsv"
    resources:
        **asks(BonnetJob, 2000, minutes=20),
    params:
        job=request(BonnetJob),


# SLIC.
use rule stage as superpixels with:
    input:
        **reads(SuperpixelsJob, frames=FRAMES),
    output:
        writes(SuperpixelsJob),
    log:
        "{run}logs/superpixels/{shard}.log",
    benchmark:
        "{run}logs/superpixels/{shard}.tsv"
    resources:
        **asks(SuperpixelsJob, 2000, minutes=20),
    params:
        job=request(SuperpixelsJob),


# Eq. 6: flow and raw confidence.
use rule stage as flow with:
    input:
        **reads(FlowJob, frames=FRAMES),
    output:
        writes(FlowJob),
    log:
        "{run}logs/flow/{shard}.log",
    benchmark:
        "{run}logs/flow/{shard}.tsv"
    resources:
        **asks(FlowJob, 12000, minutes=60),
    params:
        job=request(FlowJob),
