import numpy as np

from tdodif.evaluation.verdict import judge

NAMES = "road", "tree"


def probe(trees):
    """A frame whose first pixels are trees, of 100."""
    return {"classes/0": (np.arange(100) < trees).astype(np.uint8).reshape(10, 10)}


def rounds(*trees):
    return {"teacher": probe(50)} | {f"round{n}": probe(count) for n, count in enumerate(trees)}


def scores(*right):
    matrices = (np.array([[[50, 0], [50 - count, count]]] * 4) for count in right)
    return {f"round{n}": {"fog": matrix} for n, matrix in enumerate(matrices)}


def test_a_model_that_nears_the_teacher_is_said_to_have_gained():
    verdict = judge(2, rounds(10, 40, 45), {}, NAMES, has_source=True)
    assert verdict.agreements["round2"] == (45 / 50 + 50 / 55) / 2 * 100
    assert "helped" in verdict.findings[0]
    assert not verdict.harms
    assert verdict.advice.startswith("Use round2/model.safetensors. A few true labels")


def test_a_drifting_run_raises_the_alarm_and_names_its_best_round():
    verdict = judge(3, rounds(35, 45, 25, 10), {}, NAMES, has_source=True)
    drift, collapse = verdict.harms
    assert "drifting" in drift
    assert "“tree” is collapsing" in collapse
    assert verdict.advice.startswith("Use round1/model.safetensors. Try")


def test_only_a_teacher_that_saw_clear_footage_is_recommended():
    with_it, without = (judge(2, rounds(35, 45, 25), {}, NAMES, seen) for seen in (True, False))
    assert "teacher/model.safetensors" in with_it.advice
    assert "teacher/model.safetensors" not in without.advice


def test_test_labels_report_harm_but_never_choose_the_model():
    verdict = judge(2, rounds(10, 40, 45), scores(40, 50, 20), NAMES, has_source=True)
    [harm] = verdict.harms
    assert "On fog, adaptation hurt" in harm
    assert verdict.round == 2
