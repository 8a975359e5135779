import json

import pytest
import transformers

from tdodif.config.model import Model
from tdodif.data.classes import CAMVID
from tdodif.depth.pretrained import PretrainedDepth
from tdodif.models.initial import initial_model
from tests.depth.test_pretrained_depth import save_depth_anything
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


@pytest.mark.parametrize("kind", ["segmenter", "depth"])
def test_loading_a_model_asks_the_hub_for_no_kernels(tmp_path, monkeypatch, kind):
    asked = []
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    for name in ("kernelize", "lazy_import_flash_attention"):
        stand_in = lambda *_, name=name, **__: asked.append(name)  # noqa: E731
        monkeypatch.setattr(transformers.modeling_utils, name, stand_in, raising=False)
    if kind == "depth":
        save_depth_anything(tmp_path, "metric")
    else:
        hub_folder(tmp_path, "segformer", CAMVID.names)
    config = json.loads((tmp_path / "config.json").read_text())
    config["attn_implementation"] = "kernels-community/attention"
    (tmp_path / "config.json").write_text(json.dumps(config))
    if kind == "depth":
        model = PretrainedDepth(str(tmp_path)).model
    else:
        model = initial_model(Model(name=str(tmp_path)), CAMVID).network.model
    assert asked == []
    assert model.train().config._attn_implementation in ("sdpa", "eager")
