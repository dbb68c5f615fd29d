"""The steps of a per-thread decision. A Python policy replaces them in `class elementwise:`."""

from collections.abc import Callable
from typing import NamedTuple

from iree_heur.heuristics.rules import Count
from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.tile_and_fuse.elementwise import tiling
from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan, Rules, Tile, Tiling


def _unchanged(case: Case, plan: Plan) -> Plan:
    return plan


class Steps(NamedTuple):
    """In the order in which they run."""

    workgroup_size: Callable[[Case], Count] = tiling.workgroup_size
    vector_width: Callable[[Case, int], Count] = tiling.vector_width
    distribute: Callable[[Case, int, int], Tiling] = tiling.distribute
    reduction_tile: Callable[[Case, Tiling], Tile] = tiling.reduction_tile
    refine: Callable[[Case, Plan], Plan] = _unchanged


NAMESPACE = Namespace("elementwise", Rules, Steps)
