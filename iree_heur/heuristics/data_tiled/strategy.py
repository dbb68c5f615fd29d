"""The strategy for an `inner_tiled` op whose operands are data-tiled already."""

from typing import NamedTuple

from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import Strategy
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.problem import TiledProblem
from iree_heur.model.trace import Trace


class Case(NamedTuple):
    problem: TiledProblem
    setting: Setting


class DataTiled(Strategy[Case, int, Config]):
    """The layout fixes the tile, so the plan is only the number of prefetch stages."""

    name = "data_tiled"

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        problem = dispatch.problem
        return Case(problem, setting) if isinstance(problem, TiledProblem) else None

    def plan(self, case: Case, trace: Trace) -> int:
        stages = case.setting.options.prefetch_num_stages
        return case.setting.rules.pipeline.data_tiled_prefetch_stages if stages is None else stages

    def lower(self, case: Case, plan: int) -> Config:
        problem = case.problem
        return Config(
            intrinsic=None,
            workgroup=tuple(int(not reduces) for reduces in problem.reductions),
            subgroup=(),
            reduction=tuple(map(int, problem.reductions)),
            threads=problem.subgroups * problem.subgroup_size,
            subgroup_size=problem.subgroup_size,
            promote_operands=(0, 1),
            prefetch_stages=plan,
            pad_shared_rows=False,
        )
