import pytest
from contacts.maps import draw, rates, write


@pytest.fixture(scope="session")
def counts():
    matrix = draw(rates())
    matrix.flags.writeable = False
    return matrix


@pytest.fixture(scope="session")
def plain(tmp_path_factory, counts):
    return write(tmp_path_factory.mktemp("plain") / "plain.cool", counts)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "map.cool"


@pytest.fixture
def small_strips(monkeypatch):
    """Treat a small map as a large one: many strips, kept on disk."""
    monkeypatch.setattr("gwchrom.contacts.scan.STRIP_PIXELS", 700)
    monkeypatch.setattr("gwchrom.contacts.strips.IN_MEMORY", 1000)
