"""Running a user's command as if nothing stood between it and its caller."""

import signal
import subprocess
from collections.abc import Mapping, Sequence

from buildcfg.errors import BuildcfgError

_PASSED_ON = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
}


class CannotStart(BuildcfgError):
    """`status` is what a shell would give: 127 for no such program, otherwise 126."""

    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"cannot run {program}: {error.strerror}")
        self.status = 127 if isinstance(error, FileNotFoundError) else 126


def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The exit status, or 128 plus the number of the signal that ended the command."""
    awaited = _PASSED_ON | {signal.SIGCHLD}
    callers_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        child = _start(command, environment, callers_mask)
        while child.poll() is None:
            # With the time limit, the wait ends even if another thread took SIGCHLD.
            received = signal.sigtimedwait(awaited, 0.2)
            # A terminal's signal comes from the kernel, and has reached the child already.
            if received and received.si_signo in _PASSED_ON and received.si_code <= 0:
                child.send_signal(received.si_signo)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, callers_mask)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _start(
    command: Sequence[str], environment: Mapping[str, str], mask: set[int | signal.Signals]
) -> subprocess.Popen[bytes]:
    try:
        # Inherited descriptors stay open, since make's job server is reached through two of them.
        return subprocess.Popen(
            command,
            env=environment,
            close_fds=False,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
        )
    except OSError as error:
        raise CannotStart(command[0], error) from error
