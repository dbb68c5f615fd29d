"""Any dispatch as a program of its own, in which each load is an argument and each store a result.

Timing tables hold this text, and know a problem by it: a change makes `tune` time it anew.
"""

from iree.compiler import ir

from iree_heur.drivers.numbers import interface, sizes
from iree_heur.drivers.numbers.sizes import Sizer
from iree_heur.ir import standalone
from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL


def of(function: ir.Operation, sizer: Sizer) -> str:
    """On one line. A region keeps the ops in one dispatch, and plain buffers suit any type."""
    host = _Host(sizer)
    is_dynamic = sizes.is_dynamic(function)
    inputs, results, body = [], [], []
    for op in walk.children(function)[:-1]:
        if op.name in interface.STORES:
            results.append(op.operands[0])
        elif op.name in interface.LOADS:
            inputs.append(op.results[0])
        elif any(map(_is_buffer, op.results)):
            continue
        elif is_dynamic and (op.name == "memref.dim" or _is_scalar(op)):
            host.compute(op)
        elif op.name == sizes.PUSH_CONSTANT:
            number = sizer.constants[op.attributes["ordinal"].value]
            body.append(f"{_name(op.results[0])} = arith.constant {number} : i32")
        else:
            body.append(_printed(op))
    imports = [
        f"{_name(value)} = hal.tensor.import %input{i} : !hal.buffer -> {host.sized_type(value)}"
        for i, value in enumerate(inputs)
    ]
    arguments = [f"%input{i}: !hal.buffer" for i in range(len(inputs))]
    arguments += [
        f"%storage{i}: !hal.buffer {{iree.abi.output = {i} : index}}" for i in range(len(results))
    ]
    types = ", ".join(str(value.type) for value in results)
    sized_types = ", ".join(map(host.sized_type, results))
    names = ", ".join(f"%result{i}" for i in range(len(results)))
    lines = [
        f"func.func @main({', '.join(arguments)}) -> ({types}) {{",
        *host.lines,
        *imports,
        f"{names} = flow.dispatch.region -> ({sized_types}) {{",
        *body,
        f"flow.return {', '.join(map(_name, results))} : {types} }}",
        f"return {names} : {types} }}",
        standalone.resources(function),
    ]
    return " ".join(" ".join(lines).split())


class _Host:
    """Computes a dynamic dispatch's sizes outside it, with what is assumed of them."""

    def __init__(self, sizer: Sizer) -> None:
        self._sizer = sizer
        self._size_names: dict[int, str] = {}
        self.lines: list[str] = []

    def compute(self, op: ir.Operation) -> None:
        value = op.results[0]
        if op.name in (sizes.PUSH_CONSTANT, "memref.dim"):
            self._hide(_name(value), self._sizer.integer(value), str(value.type))
        elif op.name == WORKLOAD_ORDINAL:
            same = f"affine.apply affine_map<(d0) -> (d0)>({_name(op.operands[0])})"
            self.lines.append(f"{_name(value)} = {same}")
        else:
            self.lines.append(_printed(op))
        if op.name in (WORKLOAD_ORDINAL, "affine.apply"):
            self._size_names.setdefault(self._sizer.integer(value), _name(value))

    def sized_type(self, tensor: ir.Value) -> str:
        axes = zip(sizes.declared(tensor.type)[0], self._sizer.shape(tensor), strict=True)
        names = [self._size_name(size) for static, size in axes if static == sizes.DYNAMIC]
        return f"{tensor.type}{{{', '.join(names)}}}" if names else str(tensor.type)

    def _size_name(self, size: int) -> str:
        if size not in self._size_names:
            self._size_names[size] = f"%size{size}"
            self._hide(f"%size{size}", size, "index")
        return self._size_names[size]

    def _hide(self, name: str, number: int, kind: str) -> None:
        """The compiler would make a kernel static, if it could see its sizes."""
        constant = f"%known_{name[1:]}"
        self.lines.append(f"{constant} = arith.constant {number} : {kind}")
        self.lines.append(f"{name} = util.optimization_barrier {constant} : {kind}")


def _name(value: ir.Value) -> str:
    return str(value.get_name(use_local_scope=True))


def _printed(op: ir.Operation) -> str:
    return str(op.get_asm(use_local_scope=True, assume_verified=True))


def _is_buffer(value: ir.Value) -> bool:
    return str(value.type).startswith(("memref", "!iree_tensor_ext"))


def _is_scalar(op: ir.Operation) -> bool:
    values = (*op.operands, *op.results)
    return bool(len(op.results)) and not any(isinstance(v.type, ir.ShapedType) for v in values)
