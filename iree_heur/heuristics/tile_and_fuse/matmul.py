"""Matmuls and other contractions, scaled ones too."""

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse.strategy import WithMma, gemm_case, require_mma
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.problem import Problem
from iree_heur.model.trace import Trace


class Matmul(WithMma):
    name = "matmul"

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        problem = dispatch.problem
        if not isinstance(problem, Problem) or problem.conv:
            return None
        require_mma(problem, setting)
        if not setting.options.use_tile_and_fuse_matmul:
            raise NotApplicable("--iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false")
        case = gemm_case(dispatch, problem, setting, trace)
        if case.is_scaled and case.static.k[-1] not in case.loops.k_block:
            raise NotApplicable("the scale block has no static size")
        return case
