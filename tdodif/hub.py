"""Keeping a run on the revision of each Hugging Face repository that it first used."""

import os
from pathlib import Path

from tdodif.files import read_json, write_json

REVISIONS_FILE = Path("revisions.json")
_VARIABLE = "TDODIF_REVISIONS"  # in the environment, so that a job's processes inherit it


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
