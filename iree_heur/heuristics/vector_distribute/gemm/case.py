"""A matmul or a convolution as one GEMM. Every loop but three steps by one."""

from dataclasses import dataclass

from iree_heur.heuristics.iree_quirks import vector_distribute as quirks
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.model.graph import ContractionRoles, ConvolutionRoles, Op
from iree_heur.model.problem import DYNAMIC, Loops, Problem, Sizes, Types
from iree_heur.model.trace import Trace


@dataclass(slots=True, kw_only=True)
class Gemm(Case):
    """`static` holds the innermost M, N and K loops alone."""

    products: int  # that share the LHS: more than one in a horizontally fused matmul

    @property
    def is_convolution(self) -> bool:
        return self.problem.operation == "conv"


def matmul_case(op: Op, roles: ContractionRoles, setting: Setting, trace: Trace) -> Gemm:
    for name, role in (("M", roles.m), ("N", roles.n), ("K", roles.k)):
        if not role:
            raise NotApplicable(
                f"no {name} dimension: a matvec, dot or outer product, not a matmul"
            )
        if op.bounds[role[-1]] == DYNAMIC:
            raise NotApplicable(f"the innermost {name} dimension is dynamic")
    if 1 in (op.bounds[roles.m[-1]], op.bounds[roles.n[-1]]):
        raise NotApplicable("the innermost M or N is 1: a matvec")
    return _case(op, (roles.m, roles.n, roles.k, roles.batch), setting, trace)


def convolution_case(op: Op, roles: ConvolutionRoles, setting: Setting, trace: Trace) -> Gemm:
    if not (roles.out_channels and roles.in_channels and roles.window and roles.image):
        raise NotApplicable("VectorDistribute needs a window, an image and both kinds of channels")
    if roles.groups:
        raise NotApplicable("VectorDistribute takes no grouped convolution")
    if any(step != 1 for step in roles.strides + roles.dilations):
        raise NotApplicable("VectorDistribute needs unit strides and dilations")
    if roles.image[-1] > roles.out_channels[-1]:
        raise NotApplicable("VectorDistribute needs the output channels after the image")
    loops = (roles.image, roles.out_channels, roles.window + roles.in_channels, roles.batch)
    case = _case(op, loops, setting, trace)
    case.m, case.n, case.k = map(quirks.dynamic_as_huge, (case.m, case.n, case.k))
    return case


def _case(op: Op, roles: tuple[Sizes, Sizes, Sizes, Sizes], setting: Setting, trace: Trace) -> Gemm:
    m, n, k, batch = roles
    lhs, rhs = op.inputs[:2]
    lhs_inner, rhs_inner = (each.loops[-1] for each in (lhs, rhs))
    loops = Loops(
        m=m,
        n=n,
        k=k,
        batch=batch,
        lhs_inner=m[-1] if lhs_inner is None else lhs_inner,
        rhs_inner=n[-1] if rhs_inner is None else rhs_inner,
    )
    types = Types(lhs=lhs.element, rhs=rhs.element, acc=op.inits[0].element)
    return Gemm(
        problem=Problem("conv" if op.convolution else "gemm", op.bounds, loops, types),
        setting=setting,
        trace=trace,
        lowering="direct_conv" if op.convolution else "matmul",
        types=types,
        bounds=op.bounds,
        loops=loops,
        static=loops._replace(m=m[-1:], n=n[-1:], k=k[-1:], batch=()),
        lhs_transposed=loops.lhs_inner != k[-1],
        rhs_transposed=loops.rhs_inner != n[-1],
        products=len(op.inputs) - 1,
    )
