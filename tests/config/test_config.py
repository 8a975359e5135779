from pathlib import Path

import pytest
import yaml

from tdodif.config import resolve
from tdodif.config.variants import variants
from tdodif.errors import UserError

BASE = {"target": {"images": "fog"}}


def test_the_paper_recipe_has_the_papers_values_and_explicit_keys_win():
    config = resolve({**BASE, "recipe": "paper", "train": {"spatial_weight": 0.3}})
    train = config.train
    assert (train.epochs, train.batch_size, train.lr, train.momentum) == (10, 2, 1e-4, 0.5)
    assert (train.target_weight, train.spatial_weight, train.temporal_weight) == (1, 0.3, 5)
    assert (config.pseudo_labels.portion, config.superpixels.count, config.flow.threshold) == (
        0.2,
        500,
        0.5,
    )


def test_values_as_people_type_them():
    text = "\ufeffdata_root: ~/d\r\ntarget: {images: a/../b/, sequential: 'false'}\r\nflow:\r\n"
    config = resolve(
        yaml.safe_load(text + "train: {lr: 1e-4, steps: 'null'}\r\ntest: {2024: {images: /t}}")
    )
    assert config.target.images == str(Path.home() / "d/b")
    assert (config.target.sequential, config.train.lr, config.train.steps) == (False, 1e-4, None)
    assert config.test["2024"].images == "/t"


def test_all_problems_come_together_each_with_its_key():
    wrong = {
        "target": {"image": "fog"},
        "trian": {},
        "train": {"lr": -1, "batchsize": 2},
        "pseudo_labels": {"portion": 20, "diffusion": ["spacial"]},
        "superpixels": {"count": 10**6},
        "classes": [str(index) for index in range(300)],
        "flow": {"method": "pdcnet", "threshold": 0.6},
        "source": {"layout": "acdc", "root": "x", "images": "y"},
    }
    with pytest.raises(UserError) as raised:
        resolve(wrong)
    for expected in (
        "target.image: unknown key. Did you mean `images`?",
        "trian: unknown key. Did you mean `train`?",
        "train.batchsize: unknown key. Did you mean `batch_size`?",
        "train.lr: Input should be greater than 0, not -1",
        "pseudo_labels.portion:",
        "pseudo_labels.diffusion.0:",
        "superpixels.count: Input should be less than or equal to 20000",
        "classes: list from 2 to 254",
        "flow: threshold 0.6 would keep nothing",
        "source: layout `acdc` has no use for `images`",
    ):
        assert expected in str(raised.value)


def test_a_sweep_is_variants_times_grid_times_seeds():
    sweep = {
        "variants": {"a/b": {"recipe": "paper"}, "c": {"sweep": {"seeds": [7]}}},
        "grid": {"flow.threshold": [0.1, 0.2]},
        "seeds": [0, 1],
    }
    found = variants({**BASE, "sweep": sweep})
    assert [(v.config.recipe, v.config.flow.threshold, v.config.seed) for v in found] == [
        *(("paper", threshold, seed) for threshold in (0.1, 0.2) for seed in (0, 1)),
        *(("recommended", threshold, 7) for threshold in (0.1, 0.2)),
    ]
    assert found[1].folder == "variants/a_b_flow.threshold=0.1-seed1/"
    with pytest.raises(UserError, match=r"sweep: flow\.treshold: unknown key"):
        variants({**BASE, "sweep": {"grid": {"flow.treshold": [0.1]}}})


def test_foggy_zurichs_bonnet_is_hidden_unless_the_config_says_otherwise():
    zurich = {"layout": "foggy_zurich", "root": "z"}
    assert resolve({"target": zurich}).target.bonnet.rows == (870, 1080)
    assert resolve({"target": {**zurich, "bonnet_rows": None}}).target.bonnet.rows is None
