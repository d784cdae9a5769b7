"""Conda's version bounds, against rattler's own matching."""

from itertools import product

from rattler import Version, VersionSpec

from buildcfg.sources.dependencies import Dependency
from buildcfg.sources.installed import Distribution

BOUNDS = [">=2.1", ">2.1", "<2.1", "<=2.1", "==2.1", "2.1.*", "2.*", ">=2.1.0,<3.0a0", "<2.2.0a0"]
VERSIONS = ["1.9", "2", "2.0.9", "2.1", "2.1.0", "2.1.5", "2.2", "2.10", "3.0.0", "2026.1.0"]


def allows(bound, version):
    package = Distribution("conda", "/conda-meta/user-1-0.json", None)
    return Dependency(package, "library", bound, "", "", None).allows(version)


def test_numbered_versions_are_matched_as_conda_matches_them():
    for bound, version in product([*BOUNDS, "1.*|>=3"], VERSIONS):
        assert allows(bound, version) == VersionSpec(bound).matches(Version(version)), (
            bound,
            version,
        )


def test_no_version_that_conda_allows_is_refused():
    for bound, version in product(
        [*BOUNDS, "2.1"], ["2.1rc1", "2.1.5b", "3.0a0", "2.1_3", "1!1.0", "9e"]
    ):
        if VersionSpec(bound).matches(Version(version)):
            assert allows(bound, version), (bound, version)
