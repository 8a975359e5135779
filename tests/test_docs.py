import re

import numpy as np
import pytest
import yaml

from tdodif.config import resolve
from tdodif.config.model import Model
from tdodif.config.reference import reference
from tdodif.data.classes import CAMVID
from tdodif.models.initial import initial_model
from tdodif.models.model_file import save_model
from tests.support import ROOT, save, view

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_configs_are_valid(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not section or section in sections(target), f"{file}#{section}"
    for text in blocks(page, "yaml"):
        assert resolve({"target": {"images": "fog"}, **yaml.safe_load(text)})


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = initial_model(Model(name="timm/test_resnet", pretrained=False), CAMVID)
    save_model(tmp_path / "round4/model.safetensors", model)
    for index, name in enumerate(["far.png", "near.png"]):
        save(tmp_path / name, view(1, index).image)
    names = {}
    exec("\n".join(blocks(ROOT / "docs/using-a-model.md", "python")), names)
    assert names["labels"].shape == names["classes"].shape == (96, 128)
    assert 0.2 < np.mean(names["labels"] != 255) < 1
    assert names["loss"].requires_grad
