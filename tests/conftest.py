import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")
# A crash must not look like the exit status 2 that a test of bad input expects.
os.environ["BUILDCFG_TRACEBACK"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    from support.tools import provide_missing_tools

    # Workers start after this, and inherit the environment.
    if not hasattr(session.config, "workerinput"):
        for problem in provide_missing_tools():
            session.config.issue_config_time_warning(pytest.PytestWarning(problem), stacklevel=1)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
