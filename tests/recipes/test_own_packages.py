"""The recipes that package buildcfg must say what pyproject.toml says."""

import re
from pathlib import Path

import tomli

from buildcfg import __version__
from support.spack_stand_in import load_recipe

ROOT = Path(__file__).parents[2]
PYPROJECT = tomli.loads((ROOT / "pyproject.toml").read_text())
PYTHON = f"python{PYPROJECT['project']['requires-python']}"
# A line with a marker only steers pip to a wheel.
TO_RUN = {PYTHON, *(line for line in PYPROJECT["project"]["dependencies"] if ";" not in line)}
TO_BUILD = set(PYPROJECT["build-system"]["requires"])


def test_conda_recipe():
    recipe = (ROOT / "packaging/conda/recipe.yaml").read_text()

    def listed(section):
        block = re.findall(rf"^ +{section}:\n((?: +- .*\n)+)", recipe, re.MULTILINE)[-1]
        return {re.sub(r"^ +- (python-)?| ", "", line) for line in block.splitlines()}

    assert f'version: "{__version__}"' in recipe
    assert listed("run") == TO_RUN
    assert listed("host") == {PYTHON, "pip", *TO_BUILD}


def test_spack_recipe():
    names, directives = load_recipe(ROOT / "packaging/spack/package.py")

    def needed(kind):
        return {
            re.sub(r"(?:py-)?(.+)@(.+):", r"\1>=\2", arguments[0])
            for name, arguments, options in directives
            if name == "depends_on" and options["type"] == kind
        }

    assert ("version", (__version__,), {}) in directives
    assert names["PyBuildcfg"].url.endswith(f"/buildcfg-{__version__}.tar.gz")
    assert needed(("build", "run")) == TO_RUN
    assert needed("build") == TO_BUILD
