# The whole workflow. Include this file, or use it as a module.


include: "common.smk"


wildcard_constraints:
    run=r"(variants/[^/]+/)?",
    n=r"[1-9]\d*",
    shard=r"[\w-]+",
    origin=r"[\w-]+",
    key=r"source(\.\d+)?|target",


rule all:
    default_target: True
    input:
        "round4/eval.csv",


include: "data.smk"
include: "depth.smk"
include: "labels.smk"
include: "models.smk"
include: "results.smk"


onstart:
    plan.record()
