import json

from tests.networks import hub_folder
from tests.support import snakemake, write_drive


def test_a_run_records_a_hub_models_revision_and_keeps_to_it(tmp_path):
    repository = tmp_path / "cache/models--someone--segmenter"

    def publish(commit):
        hub_folder(repository / "snapshots" / commit, "segformer", ["road", "car"])
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    def round_0():
        settings = {
            "classes": ["road", "car"],
            "target": {"images": "fog/images"},
            "model": {"name": "someone/segmenter"},
        }
        offline = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
        snakemake(tmp_path, settings, "round0/model.safetensors", "--force", **offline)
        return (tmp_path / "round0/model.safetensors").read_bytes()

    write_drive(tmp_path / "fog", 1, 1)
    publish("a" * 40)
    first = round_0()
    publish("b" * 40)
    assert round_0() == first
    recorded = json.loads((tmp_path / "run.json").read_text())["revisions"]
    assert recorded == {"someone/segmenter": "a" * 40}
    (tmp_path / "revisions.json").unlink()
    assert round_0() != first
