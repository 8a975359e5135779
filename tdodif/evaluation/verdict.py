"""Whether a run worked, and which of its models to use. Test labels never choose the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tdodif.evaluation import signals
from tdodif.evaluation.metrics import common_iou, confusion_matrix
from tdodif.store import Arrays

CLEAR_CHANGE = 2.0  # points of agreement with the teacher; less comes and goes by chance
NO_CLEAR_FOOTAGE = (
    "The run had no clear footage. So nothing corrected what the model is sure of and wrong about, "
    "and it has probably lost accuracy in clear weather."
)


@dataclass
class Verdict:
    round: int  # whose model to use
    findings: list[str] = field(default_factory=list)
    harms: list[str] = field(default_factory=list)
    agreements: dict[str, float] = field(default_factory=dict)  # with the teacher, by model
    trusts_teacher: bool = False

    @property
    def advice(self) -> str:
        sentences = [f"Use round{self.round}/model.safetensors."]
        if self.harms:
            sentences.append("Try more clear footage as `source`, or a lower `train.lr`.")
        if self.harms and self.trusts_teacher:
            sentences.append("For labels alone, teacher/model.safetensors may serve better.")
        sentences.append(f"A few true labels would gain more: ask for round{self.round}/to_label.")
        return " ".join(sentences)


def teacher_agreement(teacher: Arrays, probe: Arrays, class_count: int) -> float:
    """The mean IoU of a model's sampled predictions, with the teacher's for the truth."""
    names = [name for name in teacher if name.startswith("classes/")]
    total = np.sum([confusion_matrix(teacher[n], probe[n], class_count) for n in names], axis=0)
    return common_iou(total, signals.NOTICEABLE)


def judge(
    last: int,
    probes: Mapping[str, Arrays],
    confusions: Mapping[str, Arrays],
    names: Sequence[str],
    has_source: bool,
) -> Verdict:
    """`probes` and `confusions` are by model, such as `round0` or `teacher`, and may be empty."""
    verdict, final = Verdict(last), f"round{last}"
    if teacher := probes.get("teacher"):
        verdict.agreements = {
            model: teacher_agreement(teacher, probe, len(names))
            for model, probe in probes.items()
            if model != "teacher"
        }
        verdict.trusts_teacher = has_source
        _by_the_teacher(verdict, list(verdict.agreements.values()))
    for dataset, before in confusions.get("round0", {}).items():
        gain = signals.gain(before, confusions[final][dataset])
        (verdict.harms if gain.high < 0 else verdict.findings).append(
            f"On {dataset}, adaptation {gain.verdict}: mean IoU went from {gain.before:.1f} to "
            f"{gain.after:.1f} (95% interval of the change: {gain.low:+.1f} to {gain.high:+.1f})."
        )
    if probes:
        references = [probes[model] for model in ("round0", "teacher") if model in probes]
        verdict.harms += signals.collapses(references, probes[final], names)
    if not verdict.findings and not verdict.harms:
        verdict.findings.append(
            "No class is collapsing. Only a labelled test set could show a gain."
        )
    if not has_source:  # a teacher then shares those mistakes, so agreement cannot show them
        verdict.harms.append(NO_CLEAR_FOOTAGE)
    return verdict


def _by_the_teacher(verdict: Verdict, agreements: list[float]) -> None:
    first, last, best = agreements[0], agreements[-1], int(np.argmax(agreements))
    if last < agreements[best] - CLEAR_CHANGE:
        verdict.round = best
        verdict.harms.append(
            f"The model is drifting: its agreement with the teacher fell from "
            f"{agreements[best]:.1f} in round {best} to {last:.1f}."
        )
    else:
        outcome = "helped" if last > first + CLEAR_CHANGE else "made no clear difference"
        verdict.findings.append(
            f"Judged by the teacher, adaptation {outcome}: their agreement went from {first:.1f} "
            f"to {last:.1f}."
        )
