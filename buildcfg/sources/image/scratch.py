"""A temporary folder that goes away however the process ends."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref

# Its stdin ends when its parent does, even by SIGKILL. A batch system signals every process of a
# job, so it ignores the signals that ask it to stop.
_CLEANER = """
import signal, sys
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
sys.stdin.read()
import shutil
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class Scratch:
    """Removed by `remove`, with the last reference to this object, or at exit."""

    def __init__(self) -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix="buildcfg-image-"))
        try:
            cleaner = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _CLEANER, self.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        except BaseException:
            os.rmdir(self.path)
            raise
        self.remove = weakref.finalize(self, _remove, self.path, cleaner, os.getpid())
        _IN_USE.add(self)
        # A caller that waits for this process should find the folder gone, not going.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _remove_all_and_end)


_IN_USE: "weakref.WeakSet[Scratch]" = weakref.WeakSet()


def _remove_all_and_end(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    for scratch in list(_IN_USE):
        scratch.remove()
    signal.raise_signal(number)


def _remove(path: str, cleaner: "subprocess.Popen[bytes]", owner: int) -> None:
    # A forked worker has a copy of this object, but not of the folder.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
        cleaner.kill()
        cleaner.communicate()
