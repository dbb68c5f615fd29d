"""A direct convolution steps through the window one position at a time: K is the channels."""

from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.mma.case import Case, static_loops
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse.strategy import WithMma, require_mma
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.problem import Loops, Problem, Sizes
from iree_heur.model.trace import Trace


class DirectConvolution(WithMma):
    name = "direct_conv"

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        problem, options = dispatch.problem, setting.options
        if not (isinstance(problem, Problem) and (conv := problem.conv)):
            return None
        is_wanted = options.use_direct_convolution or (
            options.use_igemm
            and setting.rules.mend.channel_order
            and miscompiles.mixes_up_reduction(problem)
        )
        if not is_wanted:
            return None
        require_mma(problem, setting)
        if not options.use_direct_convolution:
            trace.mend("channel_order", f"{miscompiles.MIXED_UP}; convolve directly")
        if conv.strided:
            raise NotApplicable("direct convolution needs unit strides")
        if not (conv.in_channels and conv.window and conv.image):
            raise NotApplicable("direct convolution needs input channels and a window")
        inputs, filters = conv.input_axes, conv.filter_axes
        loops = Loops(
            m=tuple(sorted(conv.batch + conv.image)),
            n=conv.out_channels,
            k=conv.in_channels,
            batch=conv.groups,
            lhs_inner=inputs[-1][0],
            rhs_inner=filters[-1][0],
        )
        return Case(
            problem=problem,
            setting=setting,
            trace=trace,
            lowering="direct_conv",
            types=problem.types,
            bounds=problem.bounds,
            loops=loops,
            static=static_loops(loops, problem.bounds),
            lhs_transposed=_axis(inputs, loops.m[-1]) > _axis(inputs, loops.k[-1]),
            rhs_transposed=_axis(filters, loops.k[-1]) > _axis(filters, loops.n[-1]),
            fused=dispatch if dispatch.is_fused else None,
        )


def _axis(axes: tuple[Sizes, ...], loop: int) -> int:
    return max(position for position, loops in enumerate(axes) if loop in loops)
