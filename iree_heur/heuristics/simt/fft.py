"""One stage of an FFT."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.simt.config import Config, Tiling
from iree_heur.heuristics.simt.loops import FFT, has_coefficients, partitionable
from iree_heur.heuristics.simt.strategy import Case, Simt, Subgroups, doubled_and_halved
from iree_heur.model.graph import Op
from iree_heur.support.errors import Declined

_GRID_AXES = 3


class Rules(NamedTuple):
    subgroups: Subgroups


def tiling(case: Case[Rules]) -> Tiling:
    """A workgroup merges one pair of halves."""
    op, spread = case.op, partitionable(case.op)
    tile = [int(loop in spread[-_GRID_AXES:]) for loop in spread]
    if has_coefficients(op):
        if (stage := op.attribute("stage")) is None:
            raise Declined("the FFT's stage is no constant, which IREE refuses too")
        tile[-1] = 2**stage
        case.trace.note("tile", f"stage {stage} merges runs of {tile[-1]}")
    threads = case.rules.subgroups * case.target.subgroup_size
    return Tiling(threads=(threads, 1, 1), workgroup=tuple(tile))


class Steps(NamedTuple):
    tiling: Callable[[Case[Rules]], Tiling] = tiling


class Fft(Simt[Rules]):
    name = "fft"
    namespace = Namespace(name, Rules, Steps)

    def takes(self, op: Op) -> bool:
        return op.name == FFT

    def lower(self, case: Case[Rules], plan: Tiling) -> Config:
        return case.config("Distribute", plan)

    def verify(self, case: Case[Rules], config: Config) -> str | None:
        op, tile = case.op, config.tiling.workgroup
        along_rows = tile[-1] if len(tile) == len(op.bounds) else 0
        stage = op.attribute("stage")
        if along_rows and (stage is None or along_rows % 2**stage):
            return f"a tile of {along_rows} cuts the runs that the stage merges"
        return super().verify(case, config)

    def variations(self, case: Case[Rules]) -> Iterator[Rules]:
        return map(Rules, doubled_and_halved(case.rules.subgroups, 32))
