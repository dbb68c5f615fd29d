"""Reading users' text files and writing results without losing anything."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iree_heur.support.errors import HeurError


def read_bytes(path: str | Path) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise HeurError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: str | Path) -> str:
    """The text of a file as editors and spreadsheets save it, with `\\n` line ends."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(read_bytes(path), cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise HeurError(f"{path} is not a text file")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields a path to write; it takes the place of `path` only if the block succeeds."""
    if os.path.isdir(path):
        raise HeurError(f"cannot write {path}: it is a directory")
    if os.path.exists(path) and not os.path.isfile(path):  # /dev/null or a pipe
        yield Path(path)
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{final.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.touch()
    except OSError as error:
        raise HeurError(f"cannot write {path}: {error.strerror}") from None
    try:
        yield draft
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def write(path: str | Path, content: str | bytes) -> None:
    """Writes a whole file, or standard output for `-`."""
    data = content.encode() if isinstance(content, str) else content
    if str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise HeurError(f"cannot write {path}: {error.strerror}") from None
