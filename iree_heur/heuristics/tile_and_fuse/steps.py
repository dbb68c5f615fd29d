"""The steps of a decision. A Python policy replaces any of them by name."""

from collections.abc import Callable
from typing import NamedTuple

from iree_heur.heuristics.mma import distribution, intrinsics, schedule
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.rules import Counts, Rules, Seeds, SizeClass
from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.tile_and_fuse import chip_choice, dma, plan, refinement, sizing
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.model.problem import Sizes
from iree_heur.model.target import Chip, Intrinsic


class Steps(NamedTuple):
    """In the order in which they run."""

    pad_sizes: Callable[[Case, Sizes], Counts] = sizing.pad_sizes
    choose_chip: Callable[[Case], Chip | None] = chip_choice.choose_chip
    size_class: Callable[[Case], SizeClass] = sizing.size_class
    seeds: Callable[[Case, SizeClass], Seeds] = sizing.seeds
    dma_for_problem: Callable[[Case], str | None] = dma.dma_for_problem
    order_intrinsics: Callable[[Case, SizeClass], tuple[Intrinsic, ...]] = (
        intrinsics.order_intrinsics
    )
    adjust_seeds: Callable[[Case, SizeClass, Intrinsic, Seeds], Seeds] = sizing.adjust_seeds
    distribute: Callable[[Case, Intrinsic, Seeds], Schedule] = distribution.distribute
    shrink: Callable[[Case, Schedule], Schedule | None] = schedule.shrink
    dma_for_tile: Callable[[Case, Schedule, int], str | None] = dma.dma_for_tile
    refine: Callable[[Case, Plan], Plan] = refinement.refine
    assemble: Callable[[Case, Plan], Config] = plan.assemble


# With no name, these steps are the top-level functions of a policy, and its tables are `Rules`.
NAMESPACE = Namespace("", Rules, Steps)
