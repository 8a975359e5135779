import re

from tdodif.config.base import merge
from tests.support import mean_score, snakemake, started


def test_a_run_prints_a_line_for_each_job_and_ends_with_its_scores(moved):
    folder, _ = moved
    (folder / "round2/eval.csv").unlink()
    output = snakemake(*moved, "round2/eval.csv")
    assert started(output) == ["round2/eval.csv"]
    *_, device, _, title, first, second, third, _, verdict, advice = lines = output.splitlines()
    assert len(lines) < 14
    assert re.fullmatch("Networks ran on .+ in b?float(16|32).", device)
    assert title.split() == ["Mean", "IoU", "fog"]
    for n, line in enumerate([first, second, third]):
        assert line.split() == [f"round{n}", f"{mean_score(folder / f'round{n}/eval.csv'):.1f}"]
    assert "On fog, adaptation" in verdict
    assert advice.startswith("Use round2/model.safetensors.")


def test_a_round_without_pseudo_labels_ends_with_its_message_and_its_log(moved):
    folder, settings = moved
    strict = merge(settings, {"pseudo_labels": {"floor": 0.999999}})
    output = snakemake(folder, strict, "round1/eval.csv", ok=False)
    message, log = output.splitlines()[-2:]
    assert message.startswith("tdodif: error: Round 1 has no pseudo label at all")
    assert log == f"The log of train is {folder}/logs/round1/train.log"
    assert len(output) < 1500
