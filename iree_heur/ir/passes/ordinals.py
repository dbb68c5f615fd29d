"""Keeps each workload ordinal through the stream phase, where IREE can corrupt it.

An ordinal says which operand of `workgroup_count_from_slice` a size is. If a dispatch has the same
value twice in its workload, `iree-stream-fold-uniform-operands` renumbers the ordinals, and gives
the repeated ones 0, but leaves those operands as they were. The grid is then computed from other
sizes. If that leaves no workgroup, the result is never written.
"""

import re
from collections.abc import Iterator
from itertools import chain

from iree.compiler import ir

from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL

_COUNT = "iree_tensor_ext.dispatch.workgroup_count_from_slice"
_MARK = "iree-heur ordinal "  # in a location, which lasts where an op is built again


def remember(module: ir.Operation) -> None:
    """Of a module at the end of the flow phase."""
    for executable in _children_named(module, "flow.executable"):
        modules = _children_named(executable, "builtin.module")
        for function in chain.from_iterable(map(walk.functions, modules)):
            for op in _children_named(function, WORKLOAD_ORDINAL):
                name = f"{_MARK}{op.attributes['ordinal'].value}"
                op.location = ir.Location.name(name, op.location, op.context)


def restore(module: ir.Operation) -> None:
    """Of the same module at the phase `executable-sources`."""
    for executable in _children_named(module, "hal.executable"):
        for variant in _children_named(executable, "hal.executable.variant"):
            counts = {
                walk.symbol_name(export): count
                for export in _children_named(variant, "hal.executable.export")
                for count in _children_named(export, _COUNT)
                if len(set(count.operands)) < len(count.operands)
            }
            for function in walk.functions(variant) if counts else ():
                if (name := walk.symbol_name(function)) in counts:
                    _renumber(function, counts[name])


def _renumber(function: ir.Operation, count: ir.Operation) -> None:
    """As IREE meant to: the distinct sizes come first, and each ordinal names one of those."""
    operands = list(count.operands)
    distinct = list(dict.fromkeys(operands))
    for op in _children_named(function, WORKLOAD_ORDINAL):
        if mark := re.search(rf"{_MARK}(\d+)", str(op.location)):
            ordinal = distinct.index(operands[int(mark[1])])
            op.attributes["ordinal"] = ir.Attribute.parse(f"{ordinal} : index", op.context)
    for position, size in enumerate(distinct):
        count.operands[position] = size


def _children_named(op: ir.Operation, name: str) -> Iterator[ir.Operation]:
    return (child for child in walk.children(op) if child.name == name)
