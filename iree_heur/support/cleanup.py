"""Child processes and temporary files that go even if this process is killed.

A killed process runs no code of its own. So a shell waits on a pipe from it, with a trap that
undoes whatever is still in use when the pipe closes.
"""

import atexit
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from tempfile import gettempdir
from threading import RLock


class _Janitor:
    def __init__(self) -> None:
        self._lock, self._commands = RLock(), set[str]()
        self._shell: subprocess.Popen[bytes] | None = None

    def add(self, command: str) -> None:
        with self._lock:
            self._commands.add(command)
            self._set_trap()

    def discard(self, command: str) -> None:
        with self._lock:
            self._commands.discard(command)
            self._set_trap()

    def _set_trap(self) -> None:
        if self._shell is None:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-s"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of reach of a signal to our group
            )
        assert self._shell.stdin
        script = "; ".join(sorted(self._commands))  # kill comes before rm
        with suppress(BrokenPipeError):
            self._shell.stdin.write(os.fsencode(f"trap {shlex.quote(script)} EXIT\n"))
            self._shell.stdin.flush()

    def finish(self) -> None:
        if self._shell:
            self._shell.communicate()
            self._shell = None

    def forget(self) -> None:
        """A forked child must not hold its parent's pipe open, nor write to it."""
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
            self._shell.returncode = 0  # it is not ours to wait for
        self._lock, self._commands, self._shell = RLock(), set(), None


_janitor = _Janitor()
atexit.register(_janitor.finish)
os.register_at_fork(after_in_child=_janitor.forget)


@contextmanager
def watched_group(group: int) -> Iterator[None]:
    """The process group is killed if this process ends within the block."""
    _janitor.add(command := f"kill -s KILL -- -{group}")
    try:
        yield
    finally:
        _janitor.discard(command)


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """The file or directory that the block makes at `path` is gone afterwards."""
    remove = f"rm -rf -- {shlex.quote(str(path.absolute()))}"
    # A child that is being killed may add one more file.
    _janitor.add(command := f"{remove} || {{ sleep 1; {remove}; }}")
    try:
        yield path
    finally:
        rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()
        if not os.path.lexists(path):
            _janitor.discard(command)


@contextmanager
def scratch_directory() -> Iterator[Path]:
    with temporary(Path(gettempdir(), f"iree-heur-{os.urandom(8).hex()}")) as path:
        path.mkdir(mode=0o700)
        yield path
