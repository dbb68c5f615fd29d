"""A problem seen as one GEMM on one target: the value that every step receives."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple

from iree_heur.heuristics.rules import Rules
from iree_heur.model.problem import DYNAMIC, Loops, Options, Problem, Sizes, Types, ceil_div
from iree_heur.model.target import Chip, Target
from iree_heur.support.errors import Declined

Lowering = Literal["matmul", "igemm", "direct_conv"]


class Step(NamedTuple):
    """One entry of a trace: what a step saw and what it chose."""

    name: str
    facts: dict[str, Any]


class Setting(NamedTuple):
    """Everything but the problem that a decision depends on."""

    target: Target
    rules: Rules
    options: Options


@dataclass(slots=True)
class Case:
    problem: Problem
    target: Target
    rules: Rules
    options: Options
    lowering: Lowering
    types: Types
    bounds: Sizes
    loops: Loops  # all loops, dynamic ones too
    static: Loops  # the static ones; `k` ends with the scale block
    m: Sizes  # sizes of the static loops; M and N after padding
    n: Sizes
    k: Sizes
    batch: Sizes
    lhs_transposed: bool  # K is not contiguous in the LHS
    rhs_transposed: bool  # N is not contiguous in the RHS
    chip: Chip | None  # that it is sized for
    trace: list[Step]

    def note(self, step: str, /, **facts: Any) -> None:
        self.trace.append(Step(step, facts))

    @property
    def is_static(self) -> bool:
        return DYNAMIC not in self.bounds

    @property
    def is_scaled(self) -> bool:
        return self.problem.operation == "scaled_gemm"

    @property
    def is_padded(self) -> bool:
        return self.m + self.n != self.sizes(self.static.m + self.static.n)

    @property
    def stages_accumulator(self) -> bool:
        """Whether the accumulator counts against shared memory."""
        return self.problem.accumulates and self.lowering != "direct_conv"

    def sizes(self, loops: Sizes) -> Sizes:
        bounds = self.bounds
        return tuple([bounds[loop] for loop in loops])

    def workgroups(self, tile: Sizes) -> int:
        """How many workgroups cover the output. A dynamic size counts as 1."""
        pairs = zip(self.bounds, tile, strict=True)
        return prod([ceil_div(abs(bound), size) for bound, size in pairs if size])


def make_case(problem: Problem, setting: Setting, lowering: Lowering, trace: list[Step]) -> Case:
    """The unpadded GEMM that `lowering` turns the problem into."""
    types, bounds, conv = problem.types, problem.bounds, problem.conv
    if conv and lowering == "direct_conv":
        loops, lhs_transposed, rhs_transposed = _direct_loops(problem)
    elif problem.loops is None:
        raise Declined("an implicit GEMM needs static input and filter shapes")
    else:
        loops, bounds = problem.loops, problem.gemm_bounds
        if conv and conv.filter_is_lhs:
            types = Types(types.rhs, types.lhs, types.acc)
    static = _static_loops(loops, bounds)
    if lowering != "direct_conv":
        lhs_transposed = static.k[-1] != loops.lhs_inner
        rhs_transposed = static.n[-1] != loops.rhs_inner
    m, n, k, batch = [tuple([bounds[loop] for loop in role]) for role in static[:4]]
    return Case(
        problem, *setting, lowering, types, bounds, loops, static,
        m, n, k, batch, lhs_transposed, rhs_transposed, setting.target.chip, trace,
    )  # fmt: skip


def _static_loops(loops: Loops, bounds: Sizes) -> Loops:
    for name, role in (("M", loops.m), ("N", loops.n), ("K", loops.k)):
        if not role:
            raise Declined(f"no {name} dimension: a matvec, dot or outer product, not a matmul")
        if bounds[role[-1]] == DYNAMIC:
            raise Declined(f"the innermost {name} dimension is dynamic")
    if DYNAMIC not in bounds and not loops.k_block:
        return loops
    m, n, k, batch = (
        tuple(loop for loop in role if bounds[loop] != DYNAMIC)
        for role in (loops.m, loops.n, loops.k + loops.k_block, loops.batch)
    )
    return loops._replace(m=m, n=n, k=k, batch=batch)


def _direct_loops(problem: Problem) -> tuple[Loops, bool, bool]:
    """A direct convolution steps through the window one position at a time: K is the channels."""
    conv = problem.conv
    assert conv is not None
    if conv.strided:
        raise Declined("direct convolution needs unit strides")
    if not (conv.in_channels and conv.window and conv.image):
        raise Declined("direct convolution needs input channels and a window")
    m, n, k = tuple(sorted(conv.batch + conv.image)), conv.out_channels, conv.in_channels

    def axis(axes: tuple[Sizes, ...], loop: int) -> int:
        return max(position for position, loops in enumerate(axes) if loop in loops)

    inputs, filters = conv.input_axes, conv.filter_axes
    return (
        Loops(m, n, k, conv.groups, inputs[-1][0], filters[-1][0]),
        axis(inputs, m[-1]) > axis(inputs, k[-1]),
        axis(filters, k[-1]) > axis(filters, n[-1]),
    )
