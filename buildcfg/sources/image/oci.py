"""OCI layouts and `docker save` archives: which image is meant, and its layers and variables."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.sources.image.layer import Layer
from buildcfg.sources.image.store import Store

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_NAMES = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_MAX_MANIFESTS = 10_000


class _Manifest(NamedTuple):
    tags: tuple[str, ...]
    config: str
    layers: tuple[str, ...]


class _Config(NamedTuple):
    system: str
    machine: str
    variables: dict[str, str]
    layer_digests: list[str]
    """Those of the layers after decompression."""


def read_oci(store: Store, tag: str, arch: str | None) -> tuple[list[Layer], dict[str, str]]:
    """The layers from the bottom up, and the image's variables."""
    try:
        manifest, config = _choose(store, tag, arch)
        digests = list(zip(manifest.layers, config.layer_digests, strict=True))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Corrupt("corrupt: its index, manifest or configuration is malformed") from error
    return store.layers(digests), config.variables


def _choose(store: Store, tag: str, arch: str | None) -> tuple[_Manifest, _Config]:
    configs = {each: _config(store, each.config) for each in _manifests(store)}
    # Signatures and attestations are stored as images of the system `unknown`, or of none.
    images = [each for each, config in configs.items() if config.system == "linux"]
    if not images:
        raise Corrupt("it holds no Linux image")
    tags = ", ".join(sorted({each.tags[0] for each in images if each.tags})) or "none"
    if tag:
        images = [each for each in images if any(_is_named(name, tag) for name in each.tags)]
        if not images:
            raise Corrupt(f"it has no image named {tag!r}; its names are: {tags}")
    machine = arch or os.uname().machine
    if len({configs[each].machine for each in images}) > 1:
        images = [each for each in images if configs[each].machine == machine]
        if not images:
            raise Corrupt(f"it has images for several CPUs, and none for {machine}")
    if len({each.config for each in images}) > 1:
        raise Corrupt(f"it holds several images; add :NAME to the path. The names are: {tags}")
    return images[0], configs[images[0]]


def _is_named(name: str, tag: str) -> bool:
    """`docker.io/library/app:1` is also `app:1` and `1`."""
    return name == tag or name.endswith((f"/{tag}", f":{tag}"))


def _manifests(store: Store) -> Iterator[_Manifest]:
    """Docker 25 and later writes both lists, and only the index has every CPU's image."""
    if store.has("index.json"):
        listed = _json(store, "index.json")["manifests"] or ()
        yield from _indexed(store, [(descriptor, ()) for descriptor in listed])
    elif store.has("manifest.json"):
        for entry in _json(store, "manifest.json"):
            tags = tuple(map(str, entry.get("RepoTags") or ()))
            yield _Manifest(tags, str(entry["Config"]), tuple(map(str, entry["Layers"] or ())))
    else:
        raise Corrupt("truncated, or not an image: it has no index.json or manifest.json")


def _indexed(store: Store, left: list[tuple[Any, tuple[str, ...]]]) -> Iterator[_Manifest]:
    for _ in range(_MAX_MANIFESTS):
        if not left:
            return
        descriptor, tags = left.pop()
        notes = descriptor.get("annotations") or {}
        tags += tuple(str(notes[key]) for key in _NAMES if key in notes)
        document = _json(store, _blob(descriptor))
        if "manifests" in document:
            # An index lists every CPU's image, though only those that were pulled are stored.
            left += [(each, tags) for each in document["manifests"] if store.has(_blob(each))]
        elif re.search(r"image\.(config\.)?v1\+json$", document["config"]["mediaType"]):
            layers = tuple(map(_blob, document["layers"] or ()))
            yield _Manifest(tags, _blob(document["config"]), layers)
    raise Corrupt(f"past the limit of {_MAX_MANIFESTS:,} manifests")


def _blob(descriptor: Any) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")


def _config(store: Store, name: str) -> _Config:
    document = _json(store, name)
    settings = (each.partition("=") for each in (document.get("config") or {}).get("Env") or ())
    return _Config(
        document.get("os", ""),
        _MACHINES.get(document.get("architecture"), ""),
        {name: value for name, _, value in settings},
        [*map(str, (document.get("rootfs") or {}).get("diff_ids") or ())],
    )


def _json(store: Store, name: str) -> Any:
    try:
        return json.loads(store.document(name))
    except ValueError as error:
        raise Corrupt(f"corrupt: {name} is not JSON ({error})") from error
