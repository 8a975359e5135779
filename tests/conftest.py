import os
from pathlib import Path

import cv2
import pytest

from tests.support import ROOT, lacking

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ.pop("TDODIF_FEATURE_CACHE", None)
cv2.setNumThreads(1)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of golden outputs and real frames, which is kept outside the repository."""
    folder = Path(os.environ.get("TDODIF_TEST_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "golden").is_dir():
        lacking(f"no reference data at {folder}; set TDODIF_TEST_DATA")
    return folder
