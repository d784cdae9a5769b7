"""Gets conda-forge packages through py-rattler, so that no conda program need be installed."""

import argparse
import asyncio
import os
from pathlib import Path

import rattler
from rattler.package_streaming import download_to_path

CHANNELS = ["conda-forge"]


async def newest(gateway, spec):
    """The newest package that matches, whatever it depends on."""
    subdirs = [rattler.Subdir.current(), "noarch"]
    found = await gateway.query(CHANNELS, subdirs, [spec], recursive=False)
    records = [record for subdir in found for record in subdir]
    if not records:
        raise SystemExit(f"conda-forge has no {spec}")
    return max(records, key=lambda r: (r.version, r.build_number, r.file_name.endswith(".conda")))


async def main(options):
    gateway = rattler.Gateway(cache_dir=options.cache / "repodata")
    if options.download:
        for name in options.specs:
            stem = name.removesuffix(".conda").removesuffix(".tar.bz2")
            record = await newest(gateway, rattler.MatchSpec("=".join(stem.rsplit("-", 2))))
            url = f"{record.url.rpartition('/')[0]}/{name}"
            await download_to_path(rattler.Client(), url, options.folder / name)
        return
    specs = [rattler.MatchSpec(spec) for spec in options.specs]
    if options.no_deps:
        records = [await newest(gateway, spec) for spec in specs]
    else:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, specs, gateway, virtual_packages=machine)
    await rattler.install(records, options.folder, options.cache / "packages", show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--no-deps", action="store_true", help="install only what is named")
    parser.add_argument("--download", action="store_true", help="SPECS are file names to save")
    parser.add_argument("folder", type=lambda path: Path(os.path.abspath(path)))
    parser.add_argument("specs", nargs="+")
    asyncio.run(main(parser.parse_args()))
