"""A dispatch as a graph of ops: all that selection asks of a function, with no MLIR in it."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from iree_heur.model.problem import DYNAMIC, Sizes, bit_width, extent

# An index is a sum of (loop, coefficient) terms; 0 has none. These two stand in for a loop:
CONSTANT = -1  # the coefficient is an offset
NONLINEAR = -2  # the other terms lie under a division or a remainder, or there is a symbol
Index = tuple[tuple[int, int], ...]
Map = tuple[Index, ...]  # one index for each axis of an operand

OUTSIDE = -1  # in a body, a value that is defined outside it
ARGUMENT = "argument"  # the source of a value that no op produces

GENERIC = "linalg.generic"
FILL = "linalg.fill"
PACK = "linalg.pack"
UNPACK = "linalg.unpack"
GATHER = "iree_linalg_ext.gather"
SCATTER = "iree_linalg_ext.scatter"
ARG_COMPARE = "iree_linalg_ext.arg_compare"
MAP_STORE = "iree_linalg_ext.map_store"
CUSTOM_OP = "iree_linalg_ext.custom_op"
ONLINE_ATTENTION = "iree_linalg_ext.online_attention"
WORKLOAD_ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"
ATTENTIONS = frozenset({"iree_linalg_ext.attention", ONLINE_ATTENTION})
RESHAPES = frozenset({"tensor.expand_shape", "tensor.collapse_shape"})
STORES = frozenset({"iree_tensor_ext.dispatch.tensor.store", "iree_codegen.store_to_buffer"})


def loop_of(index: Index) -> int | None:
    """The loop, if the index is a loop and nothing more."""
    if len(index) == 1 and index[0][0] >= 0 and index[0][1] == 1:
        return index[0][0]
    return None


@cache
def _loops(indices: Map | None) -> tuple[tuple[int | None, ...], bool]:
    """The loop along each axis, and whether each axis has one of its own."""
    loops = tuple(map(loop_of, indices or ()))
    return loops, None not in loops and len(set(loops)) == len(loops)


class Type(NamedTuple):
    """Of a value. `kind` is tensor, memref, vector or scalar; anything unshaped is a scalar."""

    shape: Sizes
    element: str
    kind: str = "tensor"


class Operand(NamedTuple):
    type: Type
    map: Map | None  # None if the op has no indexing map for it
    is_init: bool
    source: str  # the name of the op that produces it, or ARGUMENT
    producer: int | None = None  # that op's index in `Graph.nodes`, if it is there
    result: int = 0  # which of the producer's results it is

    @property
    def shape(self) -> Sizes:
        return self.type.shape

    @property
    def element(self) -> str:
        return self.type.element

    @property
    def bits(self) -> int:
        """Of an element; 0 for `index` and complex types."""
        return bit_width(self.type.element)

    @property
    def loops(self) -> tuple[int | None, ...]:
        """For each axis, its loop; None where the index is anything more."""
        return _loops(self.map)[0]

    @property
    def is_projected_permutation(self) -> bool:
        return _loops(self.map)[1]


class Use(NamedTuple):
    result: int
    user: int  # an index in `Graph.nodes`
    operand: int | None  # None if the user's body reads the value


class Statement(NamedTuple):
    """An op in a body. Values are numbered: the body's arguments, then one for each statement."""

    name: str
    operands: Sizes
    predicate: int | None = None  # of a comparison


class ContractionRoles(NamedTuple):
    batch: Sizes
    m: Sizes
    n: Sizes
    k: Sizes


class ConvolutionRoles(NamedTuple):
    batch: Sizes
    image: Sizes
    out_channels: Sizes
    window: Sizes
    in_channels: Sizes
    groups: Sizes
    strides: Sizes
    dilations: Sizes


class Op(NamedTuple):
    """An op. One that only carries values has no loops."""

    name: str
    operands: tuple[Operand, ...]
    results: tuple[Type, ...]
    bounds: Sizes = ()
    reductions: Sizes = ()  # the loops that are not parallel
    is_linalg: bool = False  # a structured op: generic, fill, matmul, but not pack or softmax
    body: tuple[Statement, ...] = ()  # of a structured op, with its yield; none for a fill
    contraction: ContractionRoles | None = None  # if MLIR takes it for one
    convolution: ConvolutionRoles | None = None  # likewise; pooling counts
    attributes: tuple[tuple[str, Any], ...] = ()
    captures: Sizes = ()  # nodes from outside whose results its regions read
    parent: int | None = None  # the node whose region holds it
    uses: tuple[Use, ...] = ()

    @property
    def parallel(self) -> Sizes:
        return tuple([loop for loop in range(len(self.bounds)) if loop not in self.reductions])

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple([operand for operand in self.operands if not operand.is_init])

    @property
    def inits(self) -> tuple[Operand, ...]:
        return tuple([operand for operand in self.operands if operand.is_init])

    @property
    def users(self) -> Sizes:
        return tuple(dict.fromkeys([use.user for use in self.uses]))

    def attribute(self, name: str, default: Any = None) -> Any:
        """One of those that `ir/read/ops.py` lists, as an int, a bool, a tuple or a text."""
        return dict(self.attributes).get(name, default)

    def is_permutation(self, operand: Operand) -> bool:
        """Whether each loop indexes exactly one axis of the operand."""
        return operand.is_projected_permutation and len(operand.map or ()) == len(self.bounds)

    def describe(self) -> str:
        """For example `reduction 4096x4096 f16`."""
        shape = "x".join("?" if size == DYNAMIC else str(size) for size in self._telling_sizes())
        shaped = (operand.type for operand in self.operands if operand.type.kind != "scalar")
        element = next((value_type.element for value_type in (*shaped, *self.results)), "")
        return " ".join(filter(None, (self._kind(), shape, element)))

    def _kind(self) -> str:
        if self.name in ATTENTIONS:
            return "attention"
        if self.contraction:
            return "gemm"
        if self.convolution:
            return (
                "conv" if any(_multiplies(scalar_op.name) for scalar_op in self.body) else "pooling"
            )
        if self.name not in (GENERIC, "linalg.reduce"):
            return self.name.partition(".")[2]
        if self.reductions:
            return "reduction"
        orders = {operand.loops for operand in self.operands if self.is_permutation(operand)}
        return "transpose" if len(orders) > 1 else "elementwise"

    def _telling_sizes(self) -> Sizes:
        if self.name not in ATTENTIONS:
            return self.bounds
        query, key, value = (set(operand.loops) for operand in self.operands[:3])
        roles = (query & key & value, query - key, (key & value) - query, (query & key) - value)
        groups = (tuple(loop for loop in role if loop is not None) for role in roles)
        return tuple(extent(self.bounds, group) for group in groups)


def _multiplies(name: str) -> bool:
    return name in ("arith.mulf", "arith.muli", "arith.andi", "complex.mul")


class Graph(NamedTuple):
    """A function. Ops refer to one another by their index in `nodes`."""

    ops: tuple[Op, ...]  # those that compute, in order; an op follows the ops in its regions
    root: int | None
    carriers: tuple[Op, ...] = ()  # stores, reshapes, slices and loops after the first of `ops`
    has_reshapes: bool = False  # anywhere in the function
    splits: int = 1  # trip count of a split reduction
    single_workgroup: bool = False  # its export asks for exactly one

    @property
    def nodes(self) -> tuple[Op, ...]:
        return self.ops + self.carriers

    @property
    def root_op(self) -> Op | None:
        return None if self.root is None else self.ops[self.root]

    def describe(self) -> str:
        return "no compute op" if self.root is None else self.ops[self.root].describe()

    def backward_slice(self, starts: Iterable[int | None], captures: bool = True) -> list[int]:
        """The nodes that `starts` depend on, and themselves, each after those that it reads."""
        nodes, reached = self.nodes, dict[int, None]()

        def visit(index: int | None) -> None:
            if index is not None and index not in reached:
                for captured in nodes[index].captures if captures else ():
                    visit(captured)
                for operand in nodes[index].operands:
                    visit(operand.producer)
                reached[index] = None

        for start in starts:
            visit(start)
        return list(reached)
