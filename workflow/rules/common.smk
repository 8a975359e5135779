# Joins the rules to `tdodif.plan`, which knows each job's identity and whether its result is there.

import os
import sys
from functools import cache
from pathlib import Path

from snakemake.io import flag

import tdodif
from tdodif.errors import UserError, explained
from tdodif.forks import start_server
from tdodif.gpus import visible_gpus
from tdodif.jobs import *
from tdodif.plan import Plan
from tdodif.plan.console import say
from tdodif.records import record_file

# Only a real run decodes new footage to choose its frames.
options = workflow.output_settings
with explained():
    plan = Plan(config, cores=0 if options.dryrun else workflow.resource_settings.cores or 4)
if plan.surveys.unseen:
    say("Some footage has not been looked at yet. The run may drop more of its frames than this.")

os.environ.update(TDODIF_PYTHON=sys.executable)

# On one machine, start no more GPU jobs than there are GPUs, and leave the cores to the others.
if workflow.nodes is None and "gpu" not in workflow.global_resources and visible_gpus():
    workflow.register_resource("gpu", len(visible_gpus()))

# Snakemake's --delete-all-output asks no rule first.
if any(argument.startswith("--delete-a") for argument in sys.argv):
    for model in plan.shelf.in_use:
        plan.shelf.keep(model)
    for run in plan.runs:
        for folder in Path(run.folder).glob("round*/to_label"):
            plan.shelf.keep_corrections(folder)

ENVIRONMENT = "../../envs/tdodif.yaml"
STAGE = (
    'TDODIF_CONSOLE=3 "$TDODIF_PYTHON" -m tdodif.stages --threads {threads} --gpus {resources.gpu} '
    "3>&2 >{log:q} 2>&1 <<<{params.job:q}"
)
FRAMES = FramesJob, RenderJob


def job_at(kind, wildcards):
    with explained():
        return plan.job(kind, wildcards)


def request(kind):
    return lambda wildcards: job_at(kind, wildcards).to_json()


def writes(kind, **shown):
    """The outputs and their record. With `shown`, the last output is also for `--report`."""
    *paths, last = (path if "." in path else directory(path) for path in kind.paths)
    return [*paths, report(last, **shown) if shown else last, str(record_file(kind.paths[0]))]


def reads(kind, **makers):
    """Named inputs of a `kind` of job, each from the jobs of its `makers`.

    Identities alone decide what runs. A job that is done has no inputs, so nothing that is missing
    or newer before it can make it run again.
    """

    def made_by(maker):
        def files(wildcards):
            job = job_at(kind, wildcards)
            if is_settled(job) and workflow.execution_settings:  # --dag shows every edge
                return []
            return [str(need.output) for need in job.needs() if isinstance(need, maker)]

        return files

    def state(wildcards):
        job = job_at(kind, wildcards)
        assert all(isinstance(need, tuple(makers.values())) for need in job.needs()), kind
        if is_settled(job):
            # The one flag for which Snakemake compares neither times nor its own metadata.
            return flag(tdodif.WORKFLOW, "checkpoint_target")
        prepare(job)
        return []

    return {**{name: made_by(maker) for name, maker in makers.items()}, "done": state}


@cache
def forced_by_user():
    """Taken before `prepare` adds to them. A module's rules have a prefix."""
    return tuple(rule.name for rule in workflow.dag.forcerules), frozenset(workflow.dag.forcefiles)


def is_forced(job):
    rules, files = forced_by_user()

    def named(each):
        by_rule = any(rule.endswith(each.rule()) for rule in rules)
        return by_rule or not files.isdisjoint(map(str, each.outputs))

    return bool(rules or files) and plan.follows(job, named)


def is_settled(job):
    with explained():
        return not is_forced(job) and plan.is_done(job)


def prepare(job):
    """Have Snakemake run this job, whatever it thinks of the outputs that are there."""
    if any(path.exists() for path in job.outputs):
        workflow.dag.forcefiles.add(str(job.output))
    with explained():
        if not workflow.is_main_process and not all(map(plan.is_done, job.needs())):
            raise UserError("An input changed while the run was going on. Start it again.")
        if workflow.execution_settings and not workflow.dryrun:
            plan.protect(job)
            if workflow.is_main_process and workflow.local_exec and sys.platform == "linux":
                fork_server()


@cache
def fork_server():
    return start_server([sys.executable, "-m", "tdodif.stages", "--serve"])


def earlier_model(kind):
    """Nothing if one can be restored. Otherwise a missing input, which passes to the next rule."""

    def files(wildcards):
        job = job_at(kind, wildcards)
        if is_forced(job) or is_settled(job) or not plan.restoring(job):
            return "no earlier model"
        prepare(job)
        return []

    return files


def restoring(kind):
    return lambda wildcards: plan.restoring(job_at(kind, wildcards)).to_json()
