"""How large and how deeply nested an input may be. Each limit is far above any real file."""

from iree_heur.support.errors import HeurError

POLICY_BYTES = 16 * 2**20
TEXT_BYTES = 256 * 2**20  # lists and timing tables
PROGRAM_BYTES = 64 * 2**30  # MLIR, which may hold a model's weights
PIPE_BYTES = 2 * 2**30  # whose size is known only once it is in memory
DEVICE_BYTES = 2**20  # a terminal, or /dev/zero
LINE_LENGTH = 10_000  # of a list


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        unit = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise HeurError(f"{what} is larger than the limit of {unit}")


def check_line(line: str) -> None:
    if len(line) > LINE_LENGTH:
        raise HeurError(f"this line is longer than the limit of {LINE_LENGTH:,} characters")
