"""Finding functions, their root ops, and what surrounds them."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.model.graph import (
    CUSTOM_OP,
    FILL,
    GENERIC,
    MAP_STORE,
    PACK,
    SCATTER,
    UNPACK,
    WORKLOAD_ORDINAL,
)
from iree_heur.model.problem import ceil_div

FUNCTIONS = frozenset({"func.func", "util.func", "gpu.func", "llvm.func"})
_CONTAINERS = frozenset({"builtin.module", "hal.executable", "hal.executable.variant"})
_OTHER_COMPUTE = frozenset(
    {"tensor.pad", "tensor.concat", "iree_codegen.inner_tiled", "iree_codegen.ukernel.generic"}
)
# These depend on nothing that is computed, and have no regions.
_LEAVES = frozenset(
    {"arith.constant", "tensor.empty", "hal.interface.binding.subspan", "util.assume.int"}
    | {"hal.interface.constant.load", WORKLOAD_ORDINAL}
)
_HOLD_NO_COMPUTE = (
    *("arith.", "tensor.", "hal.", "func.", "iree_tensor_ext.", "amdgpu."),
    *("iree_codegen.load_from_buffer", "iree_codegen.store_to_buffer"),
    *("affine.apply", "affine.linearize_index", "affine.delinearize_index"),
)
_PACKING = frozenset({PACK, UNPACK})
_MOVERS = frozenset({SCATTER, MAP_STORE, FILL, "linalg.copy"})


class Found(NamedTuple):
    op: ir.Operation
    name: str
    computes: bool
    first_nested: int  # the ops in its regions are those from this position up to itself


class Body(NamedTuple):
    """What one walk over a function finds."""

    root: ir.Operation | None  # within the custom op, if there is one
    splits: int = 1  # trip count of its split reduction
    custom_op: ir.Operation | None = None
    found: Sequence[Found] = ()  # each op after those in its regions
    ops: Sequence[ir.Operation] = ()  # those that compute
    root_index: int | None = None  # in `ops`; of the custom op, if there is one
    only_maps: bool = True  # no op does more than map or move elements


def children(op: ir.Operation) -> list[ir.Operation]:
    return [child.operation for region in op.regions for block in region for child in block]


def functions(op: ir.Operation) -> Iterator[ir.Operation]:
    """Every function in a module, an executable or a variant, however nested."""
    if op.name in FUNCTIONS:
        yield op
        return
    waiting = children(op)[::-1]  # bytecode may nest deeper than Python recurses
    while waiting:
        name = (child := waiting.pop()).name
        if name in FUNCTIONS:
            yield child
        elif name in _CONTAINERS:
            waiting += children(child)[::-1]


def ancestors(op: ir.Operation | None) -> Iterator[ir.Operation]:
    """The op itself, then each op around it."""
    while op is not None:
        yield op
        op = op.parent


def symbol_name(op: ir.Operation) -> str:
    return str(ir.StringAttr(op.attributes["sym_name"]).value)


def producer(value: ir.Value) -> ir.Operation | None:
    return value.owner.operation if isinstance(value, ir.OpResult) else None


def constant(value: ir.Value) -> int | None:
    op = producer(value)
    if op is None or op.name != "arith.constant":
        return None
    number = op.attributes["value"]
    return int(number.value) if isinstance(number, ir.IntegerAttr) else None


def is_zero_fill(tensor: ir.Value) -> bool:
    op = producer(tensor)
    value = producer(op.operands[0]) if op and op.name == FILL else None
    return bool(value and value.name == "arith.constant" and value.attributes["value"].value == 0)


def scan(function: ir.Operation) -> Body:
    visited: list[Found] = []
    _collect(function, visited)
    compute = [entry for entry in visited if entry.computes]
    leading = _leading_op(compute)
    index = _mapping_root(compute) if leading is None else leading
    root, custom_op = None if index is None else compute[index].op, None
    loops = (entry.op for entry in visited if entry.name == "scf.forall")
    splits = next((trip_count(loop) for loop in loops if is_split_reduction(loop)), 1)
    if index is not None and compute[index].name == CUSTOM_OP:
        custom_op = compute[index].op
        root, splits = scan(custom_op)[:2]
    ops = [entry.op for entry in compute]
    return Body(root, splits, custom_op, visited, ops, index, only_maps=leading is None)


def compute_ops(function: ir.Operation) -> Sequence[ir.Operation]:
    return scan(function).ops


def _collect(parent: ir.Operation, visited: list[Found]) -> None:
    for op in children(parent):
        name = op.name
        if name not in _LEAVES:
            first_nested, (computes, may_hold_ops) = len(visited), _traits(name)
            if may_hold_ops:
                _collect(op, visited)
            visited.append(Found(op, name, computes, first_nested))


@cache
def _traits(name: str) -> tuple[bool, bool]:
    """Whether such an op computes, and whether one that does may lie within it."""
    if name.startswith(("linalg.", "iree_linalg_ext.")) or name in _OTHER_COMPUTE:
        return not name.endswith((".yield", ".index")), name == CUSTOM_OP
    return False, not name.startswith(_HOLD_NO_COMPUTE)


def _leading_op(compute: Sequence[Found]) -> int | None:
    """The last op that does more than map or move elements. It is the root if there is one."""
    for index in reversed(range(len(compute))):
        op, name = compute[index][:2]
        if name == GENERIC:
            if _has_reduction(op.attributes["iterator_types"]):
                return index
        elif name not in _MOVERS and name not in _PACKING:
            return index
    return None


def _mapping_root(compute: Sequence[Found]) -> int | None:
    """The last map that serves no scatter's indices; else the last packing; else the last op."""
    for_indices: set[ir.Operation] = set()
    for entry in compute:
        if entry.name == SCATTER:
            _add_producers(entry.op.operands[1], for_indices)
    for names in ({GENERIC}, _PACKING, _MOVERS):
        for index in reversed(range(len(compute))):
            op, name = compute[index][:2]
            if name in names and (name != GENERIC or op not in for_indices):
                return index
    return None


def _add_producers(value: ir.Value, producers: set[ir.Operation]) -> None:
    if (op := producer(value)) is not None and op not in producers:
        producers.add(op)
        for operand in op.operands:
            _add_producers(operand, producers)


@lru_cache(maxsize=64)  # printing is slow; the bound lets go of old contexts
def _has_reduction(iterator_types: ir.Attribute) -> bool:
    return "reduction" in str(iterator_types)


def is_split_reduction(loop: ir.Operation) -> bool:
    mapping = list(loop.attributes["mapping"]) if "mapping" in loop.attributes else []
    return bool(mapping) and "split_reduction_mapping" in str(mapping[0])


def trip_count(loop: ir.Operation) -> int:
    """Of the loop's constant dimensions."""
    operands, dynamic = iter(loop.operands), ir.ShapedType.get_dynamic_size()
    lower, upper, steps = (
        [constant(next(operands)) if size == dynamic else size for size in loop.attributes[name]]
        for name in ("staticLowerBound", "staticUpperBound", "staticStep")
    )
    count = 1
    for start, stop, step in zip(lower, upper, steps, strict=True):
        if start is not None and stop is not None and step:
            count *= ceil_div(stop - start, step)
    return max(count, 1)


def is_kernel(function: ir.Operation) -> bool:
    """False for what a kernel calls, such as a microkernel: its variant does not export it."""
    variants = (op for op in ancestors(function) if op.name == "hal.executable.variant")
    exports = [
        op for variant in variants for op in children(variant) if op.name.endswith(".export")
    ]
    return not exports or symbol_name(function) in map(symbol_name, exports)


def runs_on_one_thread(function: ir.Operation, variant: ir.Operation) -> bool:
    """Whether the function's export asks for exactly one workgroup."""
    name = symbol_name(function)
    for export in children(variant):
        if export.name == "hal.executable.export" and symbol_name(export) == name:
            blocks = list(export.regions[0])
            returned = list(blocks[0])[-1].operands if blocks else []
            return bool(blocks) and all(constant(count) == 1 for count in returned)
    return False
