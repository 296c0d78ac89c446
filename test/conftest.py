import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not ours to ship."""
    folder = os.environ.get("GROUND3D_TEST_DATA")
    if not folder:
        pytest.skip("set GROUND3D_TEST_DATA to the folder of real recordings")
    return Path(folder)
