from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and the scorer, which lives beside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public test data (../shared) is absent")
    return SHARED
