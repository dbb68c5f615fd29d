"""Keeps each workload ordinal through the stream phase, where IREE can corrupt it.

An ordinal says which operand of `workgroup_count_from_slice` a size is. If a dispatch has the same
value twice in its workload, `iree-stream-fold-uniform-operands` renumbers the ordinals, and gives
the repeated ones 0, but leaves those operands as they were. The grid is then computed from other
sizes, and part of the result may never be written.
"""

import re
from collections.abc import Iterator
from itertools import chain

from iree.compiler import ir

from iree_heur.ir.read import walk

_ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"
_COUNT = "iree_tensor_ext.dispatch.workgroup_count_from_slice"
_MARK = "iree-heur ordinal "  # in a location, which lasts where an op is built again


def remember(module: ir.Operation) -> None:
    """Of a module at the end of the flow phase."""
    for executable in _children_named(module, "flow.executable"):
        modules = _children_named(executable, "builtin.module")
        for function in chain.from_iterable(map(walk.functions, modules)):
            for op in _children_named(function, _ORDINAL):
                name = f"{_MARK}{op.attributes['ordinal'].value}"
                op.location = ir.Location.name(name, op.location, op.context)


def restore(module: ir.Operation) -> None:
    """Of the same module at the phase `executable-sources`."""
    for executable in _children_named(module, "hal.executable"):
        for variant in _children_named(executable, "hal.executable.variant"):
            exports = _children_named(variant, "hal.executable.export")
            renumbered = set(map(walk.symbol_name, filter(_repeats_an_operand, exports)))
            for function in walk.functions(variant) if renumbered else ():
                if walk.symbol_name(function) in renumbered:
                    _restore_in(function)


def _restore_in(function: ir.Operation) -> None:
    for op in _children_named(function, _ORDINAL):
        if mark := re.search(rf"{_MARK}(\d+)", str(op.location)):
            op.attributes["ordinal"] = ir.Attribute.parse(f"{mark[1]} : index", op.context)


def _repeats_an_operand(export: ir.Operation) -> bool:
    counts = _children_named(export, _COUNT)
    return any(len(set(count.operands)) < len(count.operands) for count in counts)


def _children_named(op: ir.Operation, name: str) -> Iterator[ir.Operation]:
    return (child for child in walk.children(op) if child.name == name)
