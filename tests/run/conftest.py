import shutil
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the small project, which every build system can build, as the working folder."""
    folder = shutil.copytree(Path(__file__).parent / "project", tmp_path / "project")
    monkeypatch.chdir(folder)
    return folder
