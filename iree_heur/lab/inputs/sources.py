"""What every lab command takes: MLIR files, typed shapes, shape lists and suites."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from os.path import exists
from pathlib import Path
from typing import TYPE_CHECKING

from iree_heur.drivers.kernels.items import Item, Machine
from iree_heur.lab.inputs import notation, shape_lists
from iree_heur.lab.inputs.elements import element_type
from iree_heur.lab.inputs.reading import Entry
from iree_heur.lab.inputs.suites import SUITES
from iree_heur.lab.inputs.typed import Former
from iree_heur.support import files
from iree_heur.support.errors import HeurError, suggestion

if TYPE_CHECKING:
    from iree_heur.drivers.kernels.builder import Builder


def is_mlir(source: str) -> bool:
    return Path(source).suffix.lower() in (".mlir", ".mlirbc")


def stated_target(sources: Sequence[str]) -> str | None:
    """The target that an MLIR file names in its first line, as `// target: mi300x`."""
    for source in filter(is_mlir, sources):
        if match := re.match(rb"\W*// *target: *([\w-]+)", files.read_bytes(source)):
            return match[1].decode()
    return None


def load(
    sources: Sequence[str],
    dtype: str,
    machines: Sequence[Machine],
    builder: "Callable[[], Builder]",
) -> list[Item]:
    """In input order, and by target within one problem. The builder is made only if needed."""
    items: list[Item] = []
    former = Former(lambda: nullcontext(builder()))
    for source in _with_their_traits(sources):
        if is_mlir(source):
            from iree_heur.lab.inputs import programs

            items += programs.load(source, machines, builder())
        else:
            entries = _entries(source, dtype)
            items += [former.item(shape, on, name) for name, shape in entries for on in machines]
    return items


def _with_their_traits(sources: Sequence[str]) -> list[str]:
    """Joins `4096x4096x4096`, `bf16`, `tB` into one."""
    joined: list[str] = []
    for source in sources:
        if joined and notation.is_trait(source) and not exists(source) and not exists(joined[-1]):
            joined[-1] += f" {source}"
        else:
            joined.append(source)
    return joined


def _entries(source: str, dtype: str) -> list[Entry]:
    if source == "-" or exists(source):
        return shape_lists.read(source, dtype)
    suite, *types = source.lower().removeprefix("suite:").split() or [""]
    if suite in SUITES:
        entries = SUITES[suite](element_type(" ".join(types) or dtype))
        return [entry._replace(shape=entry.shape.checked()) for entry in entries]
    if typed := shape_lists.typed(source, dtype):
        return typed
    hint = "" if Path(source).suffix else f"; for a suite, {suggestion(source, SUITES)}"
    raise HeurError(f"'{source}' is no file, and no shape such as 4096x1024x512{hint}")
