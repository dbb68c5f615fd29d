"""Scatters whose threads write side by side. IREE asks for unique indices."""

from collections.abc import Callable
from math import gcd
from typing import Annotated, NamedTuple

from iree_heur.heuristics.context import Namespace
from iree_heur.heuristics.stock.simt.config import SimtConfig, Tiling
from iree_heur.heuristics.stock.simt.strategy import Simt, SimtCase, Subgroups
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tables import Range
from iree_heur.model.graph import SCATTER, Op
from iree_heur.model.problem import DYNAMIC


class ScatterKeys(NamedTuple):
    subgroups: Subgroups
    copy_bits: Annotated[int, Range(8, 1024)]


def tiling(case: SimtCase[ScatterKeys]) -> Tiling:
    """A thread copies one vector. Threads that the last loop leaves over go to the outer ones."""
    op = case.op
    if not op.attribute("unique_indices"):
        raise NotApplicable("its indices may repeat")
    *outer, inner = op.bounds
    threads = case.rules.subgroups * case.target.subgroup_size
    vector = max(case.rules.copy_bits // (op.inits[0].bits or 64), 1) if outer else 1
    along_inner = threads
    if inner > 0:
        vector = gcd(vector, inner)
        along_inner = min(inner // vector, threads)
    tile, left = [along_inner * vector], threads // along_inner
    for bound in reversed(outer):
        tile.insert(0, max(left if bound == DYNAMIC else min(left, bound), 1))
        left //= tile[0]
    case.trace.note("tile", f"vectors of {vector}, over {along_inner} threads along the last loop")
    _split_a_slice(case, tile)
    return Tiling(
        threads=(threads, 1, 1), workgroup=tuple(tile), thread=(1,) * len(outer) + (vector,)
    )


def _split_a_slice(case: SimtCase[ScatterKeys], tile: list[int]) -> None:
    """The pipeline cannot distribute a scatter unless it cuts the slices that are copied."""
    within = range(case.op.attribute("batch_rank"), len(tile))
    if all(tile[loop] == case.op.bounds[loop] for loop in within):
        loop = next((loop for loop in within if tile[loop] > 1), None)
        if loop is None:
            raise NotApplicable("each index moves one element, so there is no slice to share")
        tile[loop] //= 2
        case.trace.note("tile", f"halved along loop {loop}, since it held whole slices")


class ScatterSteps(NamedTuple):
    tiling: Callable[[SimtCase[ScatterKeys]], Tiling] = tiling


class Scatter(Simt[ScatterKeys]):
    """IREE: `setScatterLoweringConfig`, ConfigUtils.cpp"""

    name = kind = "scatter"
    namespace = Namespace(name, ScatterKeys, ScatterSteps)

    def takes(self, op: Op) -> bool:
        return op.name == SCATTER

    def lower(self, case: SimtCase[ScatterKeys], plan: Tiling) -> SimtConfig:
        return case.config("TileAndFuse", plan, subgroup_size=case.target.subgroup_size)
