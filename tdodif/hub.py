"""What a run takes from Hugging Face: the revision that it first used, and never any code."""

import os
from pathlib import Path
from typing import Any

from tdodif.files import read_json, write_json

REVISIONS_FILE = Path("revisions.json")
_VARIABLE = "TDODIF_REVISIONS"  # in the environment, so that a job's processes inherit it
# Keys by which a config can make transformers fetch and run code.
_UNSAFE_KEYS = ("auto_map", "trust_remote_code", "quantization_config", "use_pretrained_backbone")


def pin_revisions_in(file: Path) -> None:
    os.environ[_VARIABLE] = str(file.absolute())


def pinned_revision(repository: str, needed_file: str = "config.json") -> str | None:
    """The commit to load. None for a folder, and outside a run."""
    if _VARIABLE not in os.environ or Path(repository).is_dir():
        return None
    file = Path(os.environ[_VARIABLE])
    if repository not in read_json(file):
        from huggingface_hub import hf_hub_download

        commit = Path(hf_hub_download(repository, needed_file)).parent.name
        write_json(file, {repository: commit} | read_json(file))
    return read_json(file)[repository]


def forbid_hub_kernels() -> None:
    """If the `kernels` package is installed, transformers swaps layers for code from the hub."""
    os.environ["USE_HUB_KERNELS"] = "NO"


def inert_config(given: dict[str, Any]) -> Any:
    """transformers' config for the `given` config.json, less whatever would fetch code."""

    def inert(config: dict[str, Any]) -> dict[str, Any]:
        return {
            key: inert(value) if isinstance(value, dict) else value
            for key, value in config.items()
            if key not in _UNSAFE_KEYS and "_implementation" not in str(key)
        }

    forbid_hub_kernels()
    from transformers import AutoConfig

    if "model_type" not in given:
        raise ValueError("it has no config.json with a model_type")
    return AutoConfig.for_model(**inert(given))
