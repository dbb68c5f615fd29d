"""Reading users' text files and writing results without losing anything."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from iree_heur.support import limits
from iree_heur.support.errors import HeurError

_CHUNK = 2**24


def read_bytes(path: str | Path, limit: int = limits.PROGRAM_BYTES) -> bytes:
    """The content of a file, or of standard input for `-`."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) != "-":
            with open(path, "rb") as stream:
                return _read_within(stream, limit, name)
        if sys.stdin is None:
            raise HeurError("cannot read standard input: it is closed")
        return _read_within(sys.stdin.buffer, limit, name)
    except OSError as error:
        raise HeurError(f"cannot read {name}: {error.strerror}") from None


def _read_within(stream: BinaryIO, limit: int, name: str) -> bytes:
    status = os.fstat(stream.fileno())
    if stat.S_ISREG(status.st_mode):
        limits.check_size(name, status.st_size, limit)
        return stream.read()
    limit = min(limit, limits.DEVICE_BYTES if stat.S_ISCHR(status.st_mode) else limits.PIPE_BYTES)
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK)) == _CHUNK and content.tell() <= limit:
        pass
    limits.check_size(name, content.tell(), limit)
    return content.getvalue()


def read_text(path: str | Path, limit: int = limits.TEXT_BYTES) -> str:
    return decoded(read_bytes(path, limit), path)


def decoded(content: bytes, path: str | Path) -> str:
    """Text as editors and spreadsheets save it, with `\\n` line ends."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise HeurError(f"{path} is not a text file; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
