"""A file that the user named. It is judged, or refused with the reason."""

import os

from buildcfg.elf import archive, structure
from buildcfg.elf.blob import Corrupt, NotJudged, open_blob
from buildcfg.elf.lto import BITCODE_MAGIC
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.read import HEAD_SIZE, read_binary
from buildcfg.sources.contents import Contents, is_wanted
from buildcfg.sources.folder import read_files


def read_named(path: str, options: ReadOptions) -> Contents:
    """Raises Corrupt. A linker script brings in the files that it stands for."""
    contents = Contents()
    with open_blob(path) as file:
        head = file.peek(0, HEAD_SIZE)
        if head.startswith(BITCODE_MAGIC) and (bitcode := read_binary(file)):
            contents.binaries.append((path, bitcode))
        elif is_wanted(path, head):
            contents.add(path, file, options, os.path.dirname(path))
    if contents.linker_scripts:
        _follow_script(path, contents, options)
    # glibc installs empty archives, which `lib/*` and link lines name. They hide nothing.
    elif not (contents.binaries or contents.texts or head == archive.MAGIC):
        raise Corrupt(_why_not(head))
    return contents


def _why_not(head: bytes) -> str:
    if head.startswith(archive.MAGIC):
        return "an ar archive that holds no objects"
    if not head.startswith(structure.MAGIC):
        return "not an ELF file, static archive, wheel or conda package"
    if int.from_bytes(head[16:18], "little") == structure.ET_CORE:
        return "a core dump; name the program that it came from"
    if structure.is_for_a_device(head):
        return "code for a device that buildcfg does not check"
    return "it holds only debug information; name the file that it was split from"


def _follow_script(script: str, contents: Contents, options: ReadOptions) -> None:
    """The linker also searches its -L folders, which are not known here."""
    scripts, seen = [script], {os.path.realpath(script)}
    for each in scripts:
        for word in contents.linker_scripts[each]:
            names = [f"lib{word[2:]}.so", f"lib{word[2:]}.a"] if word.startswith("-l") else [word]
            beside = (os.path.join(os.path.dirname(each), name) for name in names)
            path = next(filter(os.path.isfile, beside), None)
            if path is None:
                contents.fail(each, NotJudged(f"a linker script, and its {word} is not beside it"))
            elif os.path.realpath(path) not in seen:
                seen.add(os.path.realpath(path))
                contents.extend(read_files([path], options))
                if path in contents.linker_scripts:
                    scripts.append(path)
    if not (contents.binaries or contents.skipped or contents.unreadable):
        raise Corrupt("a linker script that stands for no library")
