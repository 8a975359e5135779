import argparse
import pickle
import zipfile
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from tdodif.errors import UserError
from tdodif.models.checkpoints import load_weights, read_weights

both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))


def deep(width, outputs=11):
    body = (nn.Conv2d(width, width, 1) for _ in range(9))
    return nn.Sequential(nn.Conv2d(3, width, 1), *body, nn.Conv2d(width, outputs, 1))


def save(content, path, zipped=True):
    torch.save(content, path, _use_new_zipfile_serialization=zipped)
    return path


def assert_same(found, expected):
    torch.testing.assert_close(dict(found), dict(expected), rtol=0, atol=0)


class CreatesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@both_formats
@pytest.mark.parametrize("key", ["state_dict", "model_state"])
def test_weights_are_found_among_a_trainers_objects(tmp_path, key, zipped):
    weights = network().state_dict()
    content = {
        "best_score": np.float64(0.5),
        "settings": argparse.Namespace(rate=0.1, folder=tmp_path),
        "stats": defaultdict(list, loss=deque([1.0, 2.0])),
        key: weights,
    }
    assert_same(read_weights(save(content, tmp_path / "net.pth.tar", zipped)), weights)


@both_formats
def test_bare_weights_lose_the_data_parallel_prefix(tmp_path, zipped):
    model = network()
    wrapped = nn.ModuleDict({"module": model}).state_dict(keep_vars=True)
    assert_same(read_weights(save(wrapped, tmp_path / "net.pth", zipped)), model.state_dict())


def test_safetensors_are_read(tmp_path):
    weights = network().state_dict()
    save_file(weights, tmp_path / "net.safetensors")
    assert_same(read_weights(tmp_path / "net.safetensors"), weights)


@both_formats
def test_pickled_code_does_not_run(tmp_path, zipped):
    marker, weights = tmp_path / "marker", network().state_dict()
    path = save({"state_dict": weights, "x": CreatesFile(marker)}, tmp_path / "net.pth", zipped)
    assert_same(read_weights(path), weights)
    assert not marker.exists()

    torch.load(path, weights_only=False)
    assert marker.exists(), "an unrestricted load should have run the code"


def test_a_plain_pickle_is_refused_without_running(tmp_path):
    path = tmp_path / "net.pth"
    path.write_bytes(pickle.dumps(CreatesFile(tmp_path / "marker")))
    with pytest.raises(UserError, match="not a checkpoint"):
        read_weights(path)
    assert not (tmp_path / "marker").exists()


def test_a_pickle_cannot_change_torchs_own_functions(tmp_path):
    path = tmp_path / "net.pth"
    path.write_bytes(b"ctorch._utils\n_rebuild_tensor_v2\n(Vdump_patches\nI1\ndb.")
    with pytest.raises(UserError, match="not a checkpoint"):
        read_weights(path)
    assert not hasattr(torch._utils._rebuild_tensor_v2, "dump_patches")


def test_torchscript_programs_are_refused(tmp_path):
    path = save(network().state_dict(), tmp_path / "net.pt")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("net/constants.pkl", pickle.dumps(()))
    with pytest.raises(UserError, match="TorchScript program"):
        read_weights(path)


@pytest.mark.parametrize("kept", [0, 0.3, 0.99])
@pytest.mark.parametrize("name", ["zip.pth", "legacy.pth", "net.safetensors"])
def test_truncated_files_are_named(tmp_path, name, kept):
    path = tmp_path / name
    if path.suffix == ".safetensors":
        save_file(network().state_dict(), path)
    else:
        save(network().state_dict(), path, zipped=name == "zip.pth")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"{name} is not a checkpoint, or is incomplete"):
        read_weights(path)


def test_a_missing_file_and_a_saved_web_page_are_named(tmp_path):
    path = tmp_path / "weights"
    with pytest.raises(UserError, match="weights: no such checkpoint"):
        read_weights(path)
    path.write_text("<!DOCTYPE html><title>Quota exceeded</title>")
    with pytest.raises(UserError, match="weights is not a checkpoint"):
        read_weights(path)


@pytest.mark.parametrize("content", [{}, {"epoch": 3}, [torch.zeros(1)], network()])
def test_files_without_a_state_dict_are_named(tmp_path, content):
    with pytest.raises(UserError, match="other holds no weights"):
        read_weights(save(content, tmp_path / "other"))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda w: {"state_dict": {f"model.{k}": v for k, v in w.items()} | {"loss.w": w["0.bias"]}},
        lambda w: {"model": {f"module._orig_mod.{k}": v for k, v in w.items()}, "step": 3},
        lambda w: {"meta": {}, "runner": {"state_dict": w}, "optimizer": {"state": {0: w}}},
        lambda w: {"generator": w, "best": torch.ones(1)},
    ],
    ids=["lightning", "compiled and parallel", "nested", "own key"],
)
def test_a_trainers_prefixes_and_nesting_are_seen_through(tmp_path, wrap):
    model, weights = network(), network().state_dict()
    path = save(wrap(weights), tmp_path / "net.ckpt")
    load_weights(model, read_weights(path), path)
    assert_same(model.state_dict(), weights)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (deep(8, outputs=19), "probably has 19 outputs, not 11"),
        (deep(16), "another width"),
        (deep(8)[:-1], "lacks 2 of the .* another variant"),
        (nn.ModuleDict({"encoder": nn.Linear(2, 2)}), "another architecture.*encoder.weight"),
        (nn.ModuleDict({"ema": deep(8), "net": deep(8)}), "twice, under 'ema.' and 'net.'"),
    ],
)
def test_a_mismatch_gets_one_short_message_with_its_cause(saved, cause):
    with pytest.raises(UserError, match=cause) as raised:
        load_weights(deep(8), saved.state_dict(), Path("net.pth"))
    assert len(str(raised.value)) < 250


def test_extra_tensors_are_reported_and_skipped(caplog):
    model, weights = network(), network().state_dict()
    load_weights(model, weights | {"proj_head.weight": torch.zeros(1)}, Path("net.pth"))
    assert_same(model.state_dict(), weights)
    assert "proj_head.weight" in caplog.text


def test_checkpoints_from_before_batch_norm_counted_its_steps_load():
    model, weights = network(), network().state_dict()
    old = {name: tensor for name, tensor in weights.items() if "num_batches" not in name}
    load_weights(model, old, Path("net.pth"))
    assert_same(model.state_dict(), weights)
