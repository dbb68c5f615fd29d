"""How a command of ours ends when it fails or is interrupted."""

import os
import signal
import sys
from collections.abc import Callable

from iree_heur.support.errors import HeurError


def guarded(program: str, command: Callable[[], int], failure: int) -> int:
    """The command's exit status. SIGTERM unwinds as Ctrl-C does, so that it cleans up too."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return command()
    except HeurError as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        return failure
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return 141
