import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def reference_data():
    """The folder of golden outputs and real frames, which is kept outside the repository."""
    folder = Path(os.environ.get("TDODIF_TEST_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "golden").is_dir():
        stop = pytest.fail if os.environ.get("TDODIF_REQUIRE_ALL") else pytest.skip
        stop(f"no reference data at {folder}; set TDODIF_TEST_DATA")
    return folder
