"""What a package expects of a library or a symbol that the loader does not find for it."""

from buildcfg.facts.libraries import stem, without_hash
from buildcfg.facts.toolkits import releases_with_library
from buildcfg.facts.wheel_policy import is_of_a_framework
from buildcfg.loader import File, MissingSymbols, Process
from buildcfg.loader.python import Python, module_name
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.missing import Missing
from buildcfg.sources.installed import Distribution
from buildcfg.sources.python_code import Owner


def may_be_loaded(missing: Missing, copy: File, artifact: Artifact) -> bool:
    """Whether the package might load the copy first, in a way that its sources do not show."""
    package = missing.user.owner
    if not package or missing.is_part or not artifact.python.code(package).is_known:
        return True
    return is_loaded_by_another_module(missing, copy, artifact)


def is_loaded_by_another_module(missing: Missing, copy: File, artifact: Artifact) -> bool:
    """Whether a module of the same package loads the copy, and not through the file in need."""
    loaders = artifact.reach.loaders_of(copy)
    others = set(filter(module_name, loaders)).difference(artifact.reach.loaders_of(missing.user))
    return any(module.owner is missing.user.owner for module in others)


def should_be_installed(missing: Missing, artifact: Artifact) -> bool:
    """A wheel holds the copies that it has renamed, and conda all but what the system supplies."""
    package = missing.user.owner
    is_conda = package and package.kind == "conda" and not missing.may_be_the_systems
    is_renamed = without_hash(missing.name) != missing.name
    return bool(is_conda) or is_renamed or artifact.conflicts.should_hold(missing)


def can_do_without(missing: Missing, artifact: Artifact, has_gpu: bool) -> bool:
    """Whether this is a module for a feature that its package leaves to the user to complete."""
    package, module = missing.user.owner, module_name(missing.user)
    if not package:
        return False
    if package.kind == "conda":
        return _is_split_off(missing, package, artifact)
    if not module:
        return _is_for_an_unasked_framework(missing, package, artifact)
    if artifact.reach.is_imported_at_start(package, module):
        return False
    # CuPy looks for each library itself, when its module is first used.
    code = artifact.python.code(package)
    is_essential = has_gpu and releases_with_library(missing.name)
    return not is_essential and code.loads_libraries and code.names(stem(missing.name))


def _is_split_off(missing: Missing, package: Owner, artifact: Artifact) -> bool:
    """conda's pyarrow has all its modules, but some of their libraries are packages to opt into."""
    conflicts, reach = artifact.conflicts, artifact.reach
    if conflicts.should_hold(missing) or any(each.package is package for each in conflicts.unmet):
        return False
    lacking = {each.user for each in artifact.missing}
    if lacking.issuperset(reach.modules_of(package)):
        return False
    entries = list(filter(reach.is_entry, reach.loaders_of(missing.user)))
    return all(
        each.owner is package
        and (module := module_name(each))
        and not reach.may_be_imported_at_start(package, module)
        for each in entries or [missing.user]
    )


def _is_for_an_unasked_framework(missing: Missing, package: Owner, artifact: Artifact) -> bool:
    """Open3D has operators for PyTorch and TensorFlow, and neither requires nor needs them."""
    if missing.user.binary.kind != "library" or not is_of_a_framework(missing.name):
        return False
    bound = (each.user for each in artifact.missing if is_of_a_framework(each.name))
    modules = artifact.reach.modules_of(package)
    unloadable = {loader for file in bound for loader in artifact.reach.loaders_of(file)}
    is_required = artifact.conflicts.should_hold(missing)
    return bool(modules) and unloadable.isdisjoint(modules) and not is_required


def possible_definers(missing: MissingSymbols, process: Process, python: Python) -> list[File]:
    """Those that might be loaded first, as the renamed copy in an unrelated wheel is not."""
    package = process.root.owner
    if not isinstance(package, Distribution):
        return list(missing.defined_by)
    related = (None, package, missing.user.file.owner, *python.required_by(package))
    return [
        file
        for file in missing.defined_by
        if file.owner in related or without_hash(file.library_name) == file.library_name
    ]


def is_imported_unaided(process: Process, artifact: Artifact) -> bool:
    """Whether an installed package imports this module with nothing loaded globally for it."""
    package, module = process.root.owner, module_name(process.root)
    if not (isinstance(package, Distribution) and module and artifact.is_on_a_system):
        return False
    is_imported = process.interpreter and artifact.reach.is_imported_at_start(package, module)
    return bool(is_imported) and not artifact.python.code(package).loads_globally
