"""Leaves to stock what it may put on VectorDistribute with MMA."""

from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.simt.untiled import _Untiled
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import ATTENTIONS, Op
from iree_heur.model.trace import Trace
from iree_heur.support.errors import Declined


class VectorDistribute(_Untiled):
    name = "vector_distribute"

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> None:
        root, options = dispatch.graph.root_op, setting.options
        if root is not None and (
            root.name in ATTENTIONS
            or (
                root.contraction
                and root.contraction.m
                and root.contraction.n
                and _has_mma(root, setting)
            )
            or (root.convolution and not options.use_igemm)
            or (root.reductions and len(root.inputs) > 2 and len(root.inits) > 1)
        ):
            raise Declined("it may suit VectorDistribute with MMA")


def _has_mma(root: Op, setting: Setting) -> bool:
    types = tuple(each.element for each in root.inputs)
    return any(each.types[:2] == types for each in setting.target.intrinsics)
