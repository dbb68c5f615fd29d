"""Sorts. A thread sorts one whole row."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.simt.config import Config, Tiling
from iree_heur.heuristics.simt.strategy import Case, Simt, Subgroups, doubled_and_halved
from iree_heur.model.graph import Op


class Rules(NamedTuple):
    subgroups: Subgroups


def tiling(case: Case[Rules]) -> Tiling:
    """From the inside out, a loop gets threads if it divides those that are left, or they it."""
    op = case.op
    if not op.parallel:
        case.trace.note("tile", "there is one row, so one thread")
        return Tiling(threads=(1, 1, 1), workgroup=(0,), thread=(0,))
    threads = left = case.rules.subgroups * case.target.subgroup_size
    one_row = tuple(int(loop in op.parallel) for loop in range(len(op.bounds)))
    tile = list(one_row)
    for loop in reversed(op.parallel):
        bound = op.bounds[loop]
        if bound > 0 and (left % bound == 0 or bound % left == 0):
            tile[loop] = min(bound, left)
            left //= tile[loop]
    case.trace.note("tile", f"{threads // left} rows to a workgroup of {threads} threads")
    return Tiling(threads=(threads, 1, 1), workgroup=tuple(tile), thread=one_row)


class Steps(NamedTuple):
    tiling: Callable[[Case[Rules]], Tiling] = tiling


class Sort(Simt[Rules]):
    name = "sort"
    namespace = Namespace(name, Rules, Steps)

    def takes(self, op: Op) -> bool:
        return op.name == "iree_linalg_ext.sort"

    def lower(self, case: Case[Rules], plan: Tiling) -> Config:
        return case.config("TileAndFuse", plan, subgroup_size=case.target.subgroup_size)

    def verify(self, case: Case[Rules], config: Config) -> str | None:
        if broken := super().verify(case, config):
            return broken
        tiling, (along,) = config.tiling, case.op.reductions
        if any(tile[along] for tile in (tiling.workgroup, tiling.thread, tiling.reduction) if tile):
            return f"it cuts loop {along}, along which the rows are sorted"
        return None

    def variations(self, case: Case[Rules]) -> Iterator[Rules]:
        return map(Rules, doubled_and_halved(case.rules.subgroups, 32))
