"""A problem seen as one GEMM on one target: the value that every step receives."""

from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Literal

from iree_heur.heuristics.rules import Rules, SizeClass
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.options import Options
from iree_heur.model.problem import DYNAMIC, Loops, Problem, Sizes, Types, ceil_div
from iree_heur.model.target import Chip, Target
from iree_heur.model.trace import Trace

if TYPE_CHECKING:
    from iree_heur.heuristics.tile_and_fuse.steps import Steps


@dataclass(slots=True, kw_only=True)
class Case:
    problem: Problem
    setting: Setting
    trace: Trace
    lowering: Literal["matmul", "igemm", "direct_conv"]
    types: Types
    bounds: Sizes
    loops: Loops  # all loops, dynamic ones too
    static: Loops  # the static ones; `k` ends with the scale block
    lhs_transposed: bool  # K is not contiguous in the LHS
    rhs_transposed: bool  # N is not contiguous in the RHS
    size_class: SizeClass = "medium"  # once that step has run
    fitted_bytes: int = 0  # of shared memory, when the schedule was found to fit
    fused: Dispatch | None = None  # if other ops share the root's kernel
    is_searching: bool = False  # the steps are looking at another candidate

    target: Target = field(init=False)
    rules: Rules = field(init=False)
    options: Options = field(init=False)
    steps: "Steps" = field(init=False)  # the policy's, once planning has begun
    chip: Chip | None = field(init=False)  # that it is sized for
    m: Sizes = field(init=False)  # sizes of the static loops; M and N after padding
    n: Sizes = field(init=False)
    k: Sizes = field(init=False)
    batch: Sizes = field(init=False)

    def __post_init__(self) -> None:
        self.target, self.rules, self.options, _ = self.setting
        self.chip = self.target.chip
        self.m, self.n, self.k, self.batch = map(self.sizes, self.static[:4])

    def note(self, label: str, /, **facts: object) -> None:
        """A line of a Python policy's own in `explain`."""
        self.trace.note(label, ", ".join(f"{name} = {each}" for name, each in facts.items()))

    @property
    def is_static(self) -> bool:
        return DYNAMIC not in self.bounds

    @property
    def is_scaled(self) -> bool:
        return self.problem.operation == "scaled_gemm"

    @property
    def is_direct(self) -> bool:
        """A convolution that steps through its window, with the channels as K."""
        return self.lowering == "direct_conv"

    @property
    def is_igemm(self) -> bool:
        return self.lowering == "igemm"

    @property
    def is_padded(self) -> bool:
        return self.m + self.n != self.sizes(self.static.m + self.static.n)

    @property
    def stages_accumulator(self) -> bool:
        """Whether the accumulator counts against shared memory."""
        is_staged = self.problem.accumulates and not self.is_direct
        return is_staged and self.rules.shared_memory.accumulator

    def sizes(self, loops: Sizes) -> Sizes:
        bounds = self.bounds
        return tuple([bounds[loop] for loop in loops])

    def workgroups(self, tile: Sizes) -> int:
        """How many workgroups cover the output. A dynamic size counts as 1."""
        pairs = zip(self.bounds, tile, strict=True)
        return prod([ceil_div(abs(bound), size) for bound, size in pairs if size])


def static_loops(loops: Loops, bounds: Sizes) -> Loops:
    for name, role in (("M", loops.m), ("N", loops.n), ("K", loops.k)):
        if not role:
            raise NotApplicable(
                f"no {name} dimension: a matvec, dot or outer product, not a matmul"
            )
        if bounds[role[-1]] == DYNAMIC:
            raise NotApplicable(f"the innermost {name} dimension is dynamic")
    if DYNAMIC not in bounds and not loops.k_block:
        return loops
    m, n, k, batch = (
        tuple(loop for loop in role if bounds[loop] != DYNAMIC)
        for role in (loops.m, loops.n, loops.k + loops.k_block, loops.batch)
    )
    return loops._replace(m=m, n=n, k=k, batch=batch)
