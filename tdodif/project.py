"""Starting a project from the installed package."""

import shutil
from pathlib import Path

from tdodif import ASSETS
from tdodif.errors import UserError


def write_project(directory: Path, example: str | None) -> None:
    examples = {path.stem: path for path in sorted((ASSETS / "examples").glob("*.yaml"))}
    if example and example not in examples:
        raise UserError(f"--example: there is no {example!r}. Choose from {', '.join(examples)}.")
    files = {
        "Snakefile": ASSETS / "Snakefile",
        "config.yaml": examples[example] if example else ASSETS / "config.yaml",
        "profiles/slurm/config.yaml": ASSETS / "workflow/profiles/slurm/config.yaml",
    }
    if directory.is_file():
        raise UserError(f"{directory} is a file. Choose a folder.")
    if taken := [name for name in files if (directory / name).exists()]:
        raise UserError(f"{directory / taken[0]} exists already. Choose another folder.")
    for name, original in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, directory / name)
