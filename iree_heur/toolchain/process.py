"""How a command of ours ends when it fails or is interrupted."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from iree_heur.support import files
from iree_heur.support.errors import HeurError

_INTERRUPTED, _NO_READER = 128 + signal.SIGINT, 128 + signal.SIGPIPE


def guarded(program: str, command: Callable[[], int], failure: int) -> int:
    """The command's exit status, which is `failure` for any error, even a bug of ours."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # they unwind as Ctrl-C does
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    if sys.stderr is None:  # or `print` would send our notes to standard output
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        return _flushed(command)
    except BrokenPipeError:
        return _NO_READER
    except KeyboardInterrupt:
        _say(f"{program}: interrupted")
        return _INTERRUPTED
    except Exception as error:
        _say(f"{program}: error: {_cause(error)}")
        return failure
    finally:
        _drop_unwritten()


def _flushed(command: Callable[[], int]) -> int:
    try:
        status = command()
    except SystemExit as leaving:  # from argparse
        status = int(leaving.code or 0)
    if sys.stdout:
        files.write("-", b"")
    return status


def _cause(error: Exception) -> str:
    if isinstance(error, HeurError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    import traceback

    return "a bug in iree-heur\n" + "".join(traceback.format_exception(error)).rstrip()


def _say(message: str) -> None:
    with suppress(OSError):  # the terminal may be gone, or the log's disk full
        print(message, file=sys.stderr)


def _drop_unwritten() -> None:
    """Python flushes once more as it exits, and changes the status if that fails."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
