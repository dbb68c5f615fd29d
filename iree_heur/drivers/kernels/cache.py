"""Results of the compiler, kept between runs."""

import hashlib
import os
import sqlite3

import diskcache
import platformdirs

from iree_heur.support.errors import HeurError
from iree_heur.toolchain import native

_LAYOUT = 3  # raise it when a cached class changes


def open_cache(directory: str | None = None) -> diskcache.Cache:
    directory = directory or os.environ.get("IREE_HEUR_CACHE")
    directory = directory or platformdirs.user_cache_dir("iree-heur")
    try:
        return diskcache.Cache(directory)
    except (OSError, sqlite3.Error) as error:
        raise HeurError(f"cannot use {directory} as a cache: {error}") from None


def key(*parts: object) -> str:
    return hashlib.sha256(repr((_LAYOUT, native.compiler_version(), parts)).encode()).hexdigest()
