# The whole workflow. Include this file, or use it as a module.


include: "common.smk"
include: "costs.smk"
include: "console.smk"


wildcard_constraints:
    run=r"(variants/[^/]+/)?",
    n=r"[1-9]\d*",
    model=MODEL_FOLDERS,
    shard=r"[\w-]+",
    origin=r"[\w-]+",
    key=r"source(\.\d+)?|target",


rule all:
    default_target: True
    input:
        "round4/eval.csv",


rule stage:
    """What every other rule inherits: it hands its job to `tdodif.stages`."""
    log:
        "logs/stage.log",
    conda:
        ENVIRONMENT
    threads: 4
    shell:
        STAGE


include: "footage.smk"
include: "depth.smk"
include: "teacher.smk"
include: "labels.smk"
include: "models.smk"
include: "scores.smk"
