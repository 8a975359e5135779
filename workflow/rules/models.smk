# Each round's model.


# Round 0: imported, or trained on the source.
use rule stage as pretrain with:
    input:
        **reads(PretrainJob, frames=FRAMES, fog=FogJob),
    output:
        writes(PretrainJob),
    log:
        "{run}logs/round0/pretrain.log",
    benchmark:
        "{run}logs/round0/pretrain.tsv"
    threads: training_threads
    resources:
        **asks(PretrainJob, 24000, minutes=480),
    params:
        job=request(PretrainJob),


# Round 0, trained on a source with the target's look.
use rule stage as rehearse with:
    input:
        **reads(RehearseJob, frames=FRAMES, fog=FogJob, labels=LabelClearJob, model=ModelJob),
    output:
        writes(RehearseJob),
    log:
        "{run}logs/round0/rehearse.log",
    benchmark:
        "{run}logs/round0/rehearse.tsv"
    threads: training_threads
    resources:
        **asks(RehearseJob, 24000, minutes=480),
    params:
        job=request(RehearseJob),


# Batch-norm statistics halfway to the clear footage's, or the target's.
use rule stage as renormalise with:
    input:
        **reads(RenormaliseJob, frames=FRAMES, model=ModelJob),
    output:
        writes(RenormaliseJob),
    log:
        "{run}logs/round0/renormalise.log",
    benchmark:
        "{run}logs/round0/renormalise.tsv"
    threads: 1
    resources:
        **asks(RenormaliseJob, 12000, minutes=15),
    params:
        job=request(RenormaliseJob),


# Eq. 16: retraining. A killed job resumes from its saved state.
use rule stage as train with:
    input:
        **reads(
            TrainJob,
            frames=FRAMES,
            model=ModelJob,
            bonnet=BonnetJob,
            labels=DiffuseJob,
            clear_labels=LabelClearJob,
            superpixels=SuperpixelsJob,
            flow=FlowJob,
            depth=DepthJob,
            fog=FogJob,
        ),
    output:
        writes(TrainJob),
    log:
        "{run}logs/round{n}/train.log",
    benchmark:
        "{run}logs/round{n}/train.tsv"
    threads: training_threads
    resources:
        **asks(TrainJob, 24000, minutes=480),
    params:
        job=request(TrainJob),


# Any of these models that was made before comes back from `kept/` instead.
for kind in MODEL_KINDS:

    rule:
        name:
            f"restore_{kind.rule()}"
        input:
            earlier_model(kind),
        output:
            writes(kind),
        log:
            kind.paths[0].replace("{run}", "{run}logs/restore/").replace(".safetensors", ".log"),
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            gpu=0,
        params:
            job=restoring(kind),
        shell:
            STAGE

    workflow.ruleorder(f"restore_{kind.rule()}", kind.rule())
