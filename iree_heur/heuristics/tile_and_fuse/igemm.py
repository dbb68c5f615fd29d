"""A convolution as an implicit GEMM: its windows are gathered into the rows of a matmul."""

from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse.strategy import WithMma, gemm_case, require_mma
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.problem import Problem
from iree_heur.model.trace import Trace


class ImplicitGemm(WithMma):
    name = "igemm"

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        problem = dispatch.problem
        if not (isinstance(problem, Problem) and problem.conv):
            return None
        require_mma(problem, setting)
        if not setting.options.use_igemm:
            raise NotApplicable("--iree-codegen-llvmgpu-use-igemm=false")
        if problem.loops is None:
            raise NotApplicable("an implicit GEMM needs static input and filter shapes")
        if setting.rules.mend.channel_order and miscompiles.mixes_up_reduction(problem):
            raise NotApplicable(miscompiles.MIXED_UP, rule="channel_order")
        return gemm_case(dispatch, problem, setting, trace)
