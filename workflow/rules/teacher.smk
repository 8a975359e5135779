# From clear footage to a teacher that labels the target.


# Round 0's labels of the clear footage that has none.
use rule stage as label_clear with:
    input:
        **reads(LabelClearJob, frames=FRAMES, bonnet=BonnetJob, model=ModelJob),
    output:
        writes(LabelClearJob),
    log:
        "{run}logs/round0/label_clear.log",
    benchmark:
        "{run}logs/round0/label_clear.tsv"
    resources:
        **asks(LabelClearJob, 12000, minutes=60),
    params:
        job=request(LabelClearJob),


# A frozen encoder's decoder, trained on the source.
use rule stage as teacher with:
    input:
        **reads(TeacherJob, frames=FRAMES, labels=LabelClearJob, fog=FogJob, itself=ModelJob),
    output:
        writes(TeacherJob),
    log:
        "{run}logs/teacher.log",
    benchmark:
        "{run}logs/teacher.tsv"
    threads: training_threads
    resources:
        **asks(TeacherJob, 24000, minutes=480),
    params:
        job=request(TeacherJob),


# One of our networks, in place of an ONNX file.
use rule stage as student with:
    input:
        **reads(StudentJob, frames=FRAMES, labels=LabelClearJob, fog=FogJob),
    output:
        writes(StudentJob),
    log:
        "{run}logs/round0/student.log",
    benchmark:
        "{run}logs/round0/student.tsv"
    threads: training_threads
    resources:
        **asks(StudentJob, 24000, minutes=480),
    params:
        job=request(StudentJob),


# The teacher's logits, once for all rounds.
use rule stage as teacher_predict with:
    input:
        **reads(TeacherPredictJob, frames=FRAMES, teacher=TeacherJob),
    output:
        writes(TeacherPredictJob),
    log:
        "{run}logs/teacher_predict/{shard}.log",
    benchmark:
        "{run}logs/teacher_predict/{shard}.tsv"
    resources:
        **asks(TeacherPredictJob, 12000, minutes=30),
    params:
        job=request(TeacherPredictJob),
