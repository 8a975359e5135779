"""Imports point down the layers and never in a circle, even those inside functions."""

import ast
import sys
from graphlib import TopologicalSorter

from tests.support import ROOT, run

# Each may import those before it.
LAYERS = """
    errors files forks parallel startup gpus hub disk_cache contents user_code data annotations
    packing store records truth config layouts checks footage labels models flow depth evaluation
    training preflight jobs report stages runner plan deploy project cli
""".split()  # noqa: SIM905

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("tdodif/*/**/*.py")
} | {f"tdodif.{path.stem}": path for path in ROOT.glob("tdodif/[!_]*.py")}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)


IMPORTS = {module: set(imports_of(path)) for module, path in MODULES.items()}
OWN = {module: names & MODULES.keys() for module, names in IMPORTS.items()}


def layer(module):
    return LAYERS.index("runner" if module.endswith("__main__") else module.split(".")[1])


def test_no_import_points_upward():
    assert [(a, b) for a in OWN for b in OWN[a] if layer(b) > layer(a)] == []


def test_no_imports_form_a_circle():
    assert set(TopologicalSorter(OWN).static_order()) == MODULES.keys()


def test_stages_import_no_other_stage_and_nothing_imports_snakemake():
    assert not [a for a in OWN for b in OWN[a] if b.startswith("tdodif.stages.")]
    assert not [a for a in IMPORTS for b in IMPORTS[a] if b.startswith("snakemake")]


def test_reading_the_workflow_loads_no_compiler_and_no_torch():
    code = "import sys, tdodif.plan.console, tdodif.plan.summary; print(*sys.modules)"
    assert not {"numba", "torch"} & {*run(sys.executable, "-c", code).split()}
