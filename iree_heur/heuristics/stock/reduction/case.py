"""What the reduction strategy knows, and what it chooses. `upstream.toml` documents each key."""

from math import prod
from typing import Annotated, NamedTuple

from iree_heur.heuristics.context import SelectionContext
from iree_heur.heuristics.stock.reduction.fusion import Member
from iree_heur.heuristics.tables import Amount, Count, CountOrOff, Range
from iree_heur.model.graph import GENERIC, Graph, Op, Operand
from iree_heur.model.problem import DYNAMIC, Sizes, extent
from iree_heur.model.target import Target
from iree_heur.model.trace import Trace

Bits = Annotated[int, Range(8, 1024)]
Length = Annotated[int, Range(0, 2**40)]


class Assumed(NamedTuple):
    load_bits: Bits
    compute_units: Count
    simds: Count
    length: Annotated[int, Range(1, 2**40)]


class ReductionKeys(NamedTuple):
    load_bits: Annotated[int, Range(0, 1024)]
    saturating_rows: Amount
    many_rows: Length
    loads_per_thread: Count
    threads_per_row: Count
    tile_rows_on_nvidia: bool
    assumed: Assumed


class ReductionCase(NamedTuple):
    context: SelectionContext
    trace: Trace
    rules: ReductionKeys
    graph: Graph
    root: Op
    members: tuple[Member, ...]  # the ops that get a config, the root among them
    bits: int  # of an element of the largest operand, as it lies in memory

    @property
    def target(self) -> Target:
        return self.context.target

    @property
    def rows(self) -> int:
        """How many results are reduced, or DYNAMIC."""
        return extent(self.root.bounds, self.root.parallel)

    @property
    def is_static(self) -> bool:
        """Whether the size of each reduced loop is known."""
        return extent(self.root.bounds, self.root.reductions) != DYNAMIC

    @property
    def length(self) -> int:
        """What the threads share: the last reduced loop if it fills subgroups, else all of them."""
        length = self.root.bounds[self.root.reductions[-1]]
        if length % self.target.subgroup_size:
            length = extent(self.root.bounds, self.root.reductions)
        return self.or_assumed(length)

    @property
    def is_aligned(self) -> bool:
        return not self.is_static or self.length % self.target.subgroup_size == 0

    @property
    def load_bits(self) -> int:
        return self.rules.load_bits or self.target.load_bits or self.rules.assumed.load_bits

    @property
    def root_member(self) -> Member:
        return next(member for member in self.members if member.op is self.root)

    def members_under(self, plan: "ReductionPlan") -> tuple[Member, ...]:
        """IREE never selects a masked step, so such a plan is free to share another loop."""
        return tuple(map(Member.past_a_unit_loop, self.members)) if plan.masked else self.members

    def or_assumed(self, size: int) -> int:
        return self.rules.assumed.length if size == DYNAMIC else size


class ReductionPlan(NamedTuple):
    threads: Count
    loads: Count  # elements that a thread takes at once
    workgroup: tuple[CountOrOff, ...]  # for each loop of the root; 0 where it is reduced
    masked: bool = False  # a step need not divide its loop
    one_lane: bool = False  # a single lane walks each row, an element at a time
    running_sums: Count = 1  # of a thread; it takes so many loads in each step
    tiles_stored: bool = False  # a producer that is also stored gets a config of its own


class Spread(NamedTuple):
    """One step along a loop, over the threads of a workgroup."""

    loads: Count
    lanes: Count
    subgroups: Count

    @property
    def step(self) -> int:
        return self.loads * self.lanes * self.subgroups


def element_bits(operand: Operand) -> int:
    """0 for a complex type."""
    return 64 if operand.element == "index" else operand.bits


def largest_operand_bits(graph: Graph, op: Op) -> int:
    """The operand that takes the most traffic sets the width of loads. 0 if none has a width.

    IREE: `getBitWidth`, `calculateTensorSize`, `TensorSizeEstimate`, ReductionConfigUtils.cpp
    """

    def size(operand: Operand) -> tuple[int, int, int]:
        static: Sizes = tuple(size for size in operand.shape if size != DYNAMIC)
        return len(operand.shape) - len(static), prod(static), element_bits(operand)

    operands = (before_widening(graph, operand) for operand in op.operands)
    sizes = [
        size(operand)
        for operand in operands
        if operand.type.kind == "tensor" and element_bits(operand)
    ]
    return max(sizes)[-1] if sizes else 0


def before_widening(graph: Graph, operand: Operand) -> Operand:
    """The first input of a producer that only widens or dequantizes, else the operand itself."""
    if operand.source != GENERIC or operand.producer is None:
        return operand
    producer = graph.nodes[operand.producer]
    inputs = [source for source in producer.inputs if source.type.kind == "tensor" and source.shape]
    if producer.reductions or len(producer.results) != 1 or not inputs:
        return operand
    rank = max(len(source.shape) for source in inputs)
    widens = all(0 < source.bits < operand.bits for source in inputs if len(source.shape) == rank)
    is_cheap = not any(statement.name.startswith("math.") for statement in producer.body)
    return producer.inputs[0] if widens and is_cheap else operand
