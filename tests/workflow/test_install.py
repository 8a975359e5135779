"""The workflow outside the checkout: from a wheel, from git, and as a Snakemake module."""

import re
import shutil
import site
import sys

import pytest

from tests.support import BIN, ROOT, TARGETS, mean_score, run, snakemake

TRACKED = ("tdodif", "workflow", "envs", "examples")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in TRACKED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "config.yaml", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_starts_a_project(repository, tmp_path, origin):
    package = f"git+file://{repository}"
    if origin == "wheel":
        run(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            tmp_path,
            repository,
        )
        [package] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    options = "--no-deps", "--no-build-isolation", "--ignore-installed"
    # The dependencies are borrowed, since they take gigabytes. The checkout is not.
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    run(python, "-m", "pip", "install", *options, package, cwd=tmp_path, PYTHONPATH="")

    project = tmp_path / "project"
    run(tmp_path / "venv/bin/tdodif", "init", project, cwd=tmp_path, PYTHONPATH="")
    options = {"cwd": project, "PYTHONPATH": ""}
    assert str(packages) in run(python, "-c", "import tdodif; print(tdodif.WORKFLOW)", **options)
    # The wheel runs the whole demo. Git installs the same files, so there a first job will do.
    targets = ["round4/eval.csv", "round0/eval.csv"] if origin == "wheel" else ["frames.csv"]
    run(python, "-m", "snakemake", "--cores", 2, *targets, **options)
    assert "rendered/street" in (project / "frames.csv").read_text()
    if origin == "wheel":
        assert mean_score(project / targets[0]) == pytest.approx(73.5, abs=3)
        assert mean_score(project / targets[1]) < 50
    assert "executor: slurm" in (project / "profiles/slurm/config.yaml").read_text()


def test_as_a_module(moved):
    folder, _ = moved
    (folder / "Snakefile").write_text(
        'import tdodif\nconfigfile: "settings.yaml"\n'
        "module fog:\n    snakefile: tdodif.WORKFLOW\n    config: config\n"
        "use rule * from fog as fog_*\n"
    )
    expected = (folder / "round1/label_quality.csv").read_text()
    (folder / "round1/label_quality.csv").unlink()
    output = run(BIN / "snakemake", *TARGETS, "--cores", 1, cwd=folder)
    assert "1 of 1 steps" in output, "a module leaves the console as it is"
    assert (folder / "round1/label_quality.csv").read_text() == expected


def test_lint_is_clean(moved):
    assert "good condition" in snakemake(*moved, "--lint")


def test_local_gpu_jobs_are_capped_at_the_visible_gpus(moved):
    folder, _ = moved
    (folder / "round1/label_quality.csv").unlink()
    output = snakemake(
        *moved, "round1/label_quality.csv", "--printshellcmds", CUDA_VISIBLE_DEVICES="3,5"
    )
    assert re.search(r"Provided resources: gpu=\D*2\b", output)
