"""Results of the compiler, kept between runs."""

import os
import pickle
import re
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import diskcache
import platformdirs

from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flag_files, native
from iree_heur.toolchain.flags import CommandLine
from iree_heur.toolchain.kernels import Kernel

_PACKAGE = Path(__file__).parents[2]
# A checkout changes under one version, so keys hold its source too. A kernel's key has its program
# and config as text, and so an edit to a heuristic recompiles only what moves.
_BUILDING = ("toolchain/kernels.py", "toolchain/ptxas.py", "ir/write.py", "ir/standalone.py")
_READING = ("model", "heuristics", "policy", "ir", "drivers/compile")
_HASHED_BYTES = 2**24  # a larger file, such as a model's weights, is known by its size and times
_ABOUT_THE_IR = r"'[\w.]+' op |failed to (legalize|distribute|run translation)"
_ABOUT_THE_MACHINE = r"\b(file|directory|path|open|link|linker|lld|bitcode)\b|serializ"
_UNFINISHED_RUN = r"llvm-cpu (fails|gives no result)|at the time limit"
_DISK_FAULTS = (OSError, sqlite3.Error, diskcache.Timeout)


class Store:
    """A damaged entry is missing, and what cannot or should not be kept lasts for this run."""

    def __init__(self, disk: diskcache.Cache) -> None:
        self._disk, self._has_warned = disk, False
        self._for_this_run: dict[str, Any] = {}
        self._of_flags: dict[CommandLine, list[object]] = {}
        self._stamps: dict[Path, object] = {}

    def of_flags(self, line: CommandLine) -> list[object]:
        """For a key: the flags, and the contents of the files that they name."""
        if line not in self._of_flags:
            paths = flag_files.named(line)
            self._stamps = {path: _stamp(path) for path in paths} | self._stamps
            self._of_flags[line] = [*line.spelled(), *((str(at), _content(at)) for at in paths)]
        return self._of_flags[line]

    def get(self, key: str) -> Any:
        if key in self._for_this_run:
            return self._for_this_run[key]
        try:
            return pickle.loads(zlib.decompress(self._disk[key]))  # zlib checks a sum
        except Exception:  # damage can raise anything
            return None

    def __setitem__(self, key: str, value: object) -> None:
        # A file that was edited during the run no longer matches its key.
        is_edited = any(_stamp(path) != stamp for path, stamp in self._stamps.items())
        if is_edited or (isinstance(value, Kernel) and not is_lasting(value)):
            self._for_this_run[key] = value
            return
        try:
            self._disk[key] = zlib.compress(pickle.dumps(value), level=1)
        except _DISK_FAULTS as error:
            self._for_this_run[key] = value
            if not self._has_warned:
                where = self._disk.directory
                print(f"note: results are not kept in the cache {where}: {error}", file=sys.stderr)
            self._has_warned = True


def is_lasting(kernel: Kernel) -> bool:
    """Whether the compiler would say the same again. A crash may come from outside, too."""
    if kernel.verdict and re.search(_UNFINISHED_RUN, kernel.verdict.detail):
        return False
    if kernel.status != "failed":
        return kernel.status == "ok"
    is_about_the_ir = re.search(_ABOUT_THE_IR, kernel.detail)
    return bool(is_about_the_ir) and not re.search(_ABOUT_THE_MACHINE, kernel.detail)


@contextmanager
def open_cache(directory: str | None = None) -> Iterator[Store]:
    directory = directory or os.environ.get("IREE_HEUR_CACHE")
    directory = directory or platformdirs.user_cache_dir("iree-heur")
    try:
        disk = diskcache.Cache(directory)
    except Exception as error:  # its settings may be damaged too
        raise HeurError(
            f"cannot use {directory} as a cache: {error}; "
            "delete the cache, or name another in $IREE_HEUR_CACHE"
        ) from None
    with disk:
        yield Store(disk)


def key(*parts: object) -> str:
    return sha256(repr((builders(), parts)).encode()).hexdigest()


@cache
def builders() -> str:
    """Names the compiler, and our code that builds a kernel and whose classes the cache holds."""
    ours = f"iree-heur {version('iree-heur')} (source {_source_digest(_BUILDING)})"
    return f"IREE {native.compiler_version()} and {ours}"


@cache
def readers() -> str:
    """For the key of a program's dispatches, which hold what we read and what `upstream` chose."""
    return _source_digest(_READING)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _content(path: Path) -> object:
    try:
        if path.stat().st_size > _HASHED_BYTES:
            return _stamp(path)
        with path.open("rb") as stream:
            return file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        return error.strerror


def _source_digest(parts: tuple[str, ...]) -> str:
    found = (path for part in parts for path in (_PACKAGE / part, *_PACKAGE.glob(f"{part}/**/*")))
    sources = sorted(path for path in found if path.suffix in (".py", ".toml"))
    return sha256(repr(list(map(_content, sources))).encode()).hexdigest()[:16]
