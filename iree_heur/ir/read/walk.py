"""Finding functions, their root ops, and what surrounds them."""

from collections.abc import Iterator
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.model.problem import ceil_div

FUNCTIONS = frozenset({"func.func", "util.func", "gpu.func", "llvm.func"})
CUSTOM_OP = "iree_linalg_ext.custom_op"
_CONTAINERS = frozenset({"builtin.module", "hal.executable", "hal.executable.variant"})
_OTHER_COMPUTE = frozenset(
    {"tensor.pad", "tensor.concat", "iree_codegen.inner_tiled", "iree_codegen.ukernel.generic"}
)
# These fuse with whatever is near, so they are the root only where nothing else computes.
_FUSIBLE = frozenset(
    {f"linalg.{name}" for name in ("copy", "fill", "pack", "unpack", "yield", "index")}
    | {f"iree_linalg_ext.{name}" for name in ("scatter", "map_store", "yield", "index")}
)


class Body(NamedTuple):
    root: ir.Operation | None
    splits: int = 1  # trip count of its split reduction
    custom_op: ir.Operation | None = None  # that holds the root


def children(op: ir.Operation) -> list[ir.Operation]:
    return [each.operation for region in op.regions for block in region for each in block]


def functions(op: ir.Operation) -> Iterator[ir.Operation]:
    """Every function in a module, an executable or a variant, however nested."""
    if op.name in FUNCTIONS:
        yield op
        return
    for child in children(op):
        name = child.name
        if name in FUNCTIONS:
            yield child
        elif name in _CONTAINERS:
            yield from functions(child)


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


def scan(function: ir.Operation) -> Body:
    """The root is the last op that does more than move or map elements."""
    compute: list[tuple[str, ir.Operation]] = []
    loops: list[ir.Operation] = []
    _collect(function, compute, loops)
    roots = (op for name, op in reversed(compute) if name != "linalg.generic" or _reduces(op))
    splits = (trip_count(loop) for loop in loops if is_split_reduction(loop))
    root = next(roots, None)
    if root is not None and root.name == CUSTOM_OP:
        return scan(root)._replace(custom_op=root)
    return Body(root, next(splits, 1))


def compute_ops(function: ir.Operation) -> list[ir.Operation]:
    compute: list[tuple[str, ir.Operation]] = []
    _collect(function, compute, [])
    return [op for _, op in compute]


def _collect(
    parent: ir.Operation, compute: list[tuple[str, ir.Operation]], loops: list[ir.Operation]
) -> None:
    for op in children(parent):
        name = op.name
        if name.startswith(("linalg.", "iree_linalg_ext.")) or name in _OTHER_COMPUTE:
            if name not in _FUSIBLE:
                compute.append((name, op))
        elif not name.startswith(("arith.", "tensor.", "hal.", "func.")):
            _collect(op, compute, loops)
            if name == "scf.forall":
                loops.append(op)


def _reduces(generic: ir.Operation) -> bool:
    return "reduction" in str(generic.attributes["iterator_types"])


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


def runs_on_one_thread(function: ir.Operation, variant: ir.Operation) -> bool:
    """Whether the function's export asks for exactly one workgroup."""
    name = symbol_name(function)
    for export in children(variant):
        if export.name == "hal.executable.export" and symbol_name(export) == name:
            blocks = list(export.regions[0])
            returned = list(blocks[0])[-1].operands if blocks else []
            return bool(blocks) and all(constant(count) == 1 for count in returned)
    return False
