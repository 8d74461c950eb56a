from contextlib import nullcontext

import pytest

from gwchrom import api
from gwchrom.executor import SerialExecutor


class Serial(SerialExecutor):
    def require(self, check, *arguments):
        check(*arguments)


@pytest.fixture
def serial(monkeypatch):
    """Runs start no cluster."""
    monkeypatch.setattr(api, "_connect", lambda **_: nullcontext(Serial()))
