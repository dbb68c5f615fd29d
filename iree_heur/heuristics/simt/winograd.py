"""The three transforms of a Winograd convolution."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.simt.config import Config, Tiling
from iree_heur.heuristics.simt.strategy import Case, Simt, Threads, doubled_and_halved
from iree_heur.model.graph import Op


class Rules(NamedTuple):
    channels: Threads
    image_tiles: Threads
    filter_in_channels: Threads
    filter_out_channels: Threads


def tiling(case: Case[Rules]) -> Tiling:
    """A thread transforms one image tile, or one window of the filter."""
    rules = case.rules
    if "filter" in case.op.name:
        tile: tuple[int, ...] = (rules.filter_in_channels, rules.filter_out_channels)
        threads = (rules.filter_out_channels, rules.filter_in_channels, 1)
    else:
        tile = (1, *[rules.image_tiles] * (len(case.op.bounds) - 2), rules.channels)
        threads = (rules.channels, rules.image_tiles, rules.image_tiles)
    case.trace.note("tile", "the same for every size, with one transform to a thread")
    return Tiling(threads=threads, workgroup=tile, thread=(1,) * len(tile))


class Steps(NamedTuple):
    tiling: Callable[[Case[Rules]], Tiling] = tiling


class Winograd(Simt[Rules]):
    name = "winograd"
    namespace = Namespace(name, Rules, Steps)

    def takes(self, op: Op) -> bool:
        return op.name.startswith("iree_linalg_ext.winograd.")

    def lower(self, case: Case[Rules], plan: Tiling) -> Config:
        return case.config("WinogradVectorize", plan)

    def variations(self, case: Case[Rules]) -> Iterator[Rules]:
        for key, value in case.rules._asdict().items():
            for other in doubled_and_halved(value, 1024):
                yield case.rules._replace(**{key: other})
