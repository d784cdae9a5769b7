import pytest

from support.elves import library
from support.imitations import Environment
from support.roots import clear_variables


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    clear_variables(monkeypatch)


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env")


@pytest.fixture
def absent(tmp_path):
    """A library to link against, which no search finds."""
    return library(tmp_path / "elsewhere/libabsent.so.1")
