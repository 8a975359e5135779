"""One class for each kind of job: where it writes, and exactly what decides its result.

The rule, the stage and mypy all use that class. Nothing here imports Snakemake or torch, because
every cluster job reads the workflow again.
"""

from tdodif.jobs.comparisons import LabelSweepJob, ReportJob, SweepJob
from tdodif.jobs.depth import DepthJob, DepthModelJob, FogJob
from tdodif.jobs.footage import BonnetJob, FlowJob, FramesJob, RenderJob, SuperpixelsJob
from tdodif.jobs.job import Job
from tdodif.jobs.labelling import ToLabelJob
from tdodif.jobs.models import ModelJob, RestoreJob
from tdodif.jobs.rounds import (
    DiffuseJob,
    HistogramJob,
    PredictJob,
    TeacherPredictJob,
    ThresholdsJob,
    TrainJob,
)
from tdodif.jobs.scores import (
    MODEL_FOLDERS,
    EvaluateJob,
    ExportLabelsJob,
    LabelQualityJob,
    ProbeJob,
)
from tdodif.jobs.start import (
    LabelClearJob,
    PretrainJob,
    RehearseJob,
    RenormaliseJob,
    StudentJob,
    TeacherJob,
)

MODEL_KINDS = [kind for kind in Job.kinds.values() if issubclass(kind, ModelJob)]
