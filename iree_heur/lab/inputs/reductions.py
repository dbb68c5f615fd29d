"""Norms and softmax as shapes. Each runs over the last size, and computes in f32."""

from math import prod
from typing import NamedTuple

from iree_heur.lab.inputs.elements import check_elements, check_sizes, crossed
from iree_heur.lab.inputs.mlir_text import Use, dims, function, generic, tensor
from iree_heur.model.problem import Sizes
from iree_heur.model.target import Target
from iree_heur.support.errors import HeurError

_MOST_SIZES = 6


class Reduction(NamedTuple):
    kind: str  # a key of KINDS
    sizes: Sizes
    dtype: str = "f16"

    def __str__(self) -> str:
        return f"{self.kind} {crossed(*self.sizes)} {self.dtype}"

    def checked(self) -> "Reduction":
        check_sizes(self.sizes)
        check_elements(prod(self.sizes))
        if len(self.sizes) > _MOST_SIZES:
            raise HeurError(f"a {self.kind} has at most {_MOST_SIZES} sizes")
        if self.dtype not in ("f16", "bf16", "f32"):
            raise HeurError(f"a {self.kind} is f16, bf16 or f32, not {self.dtype}")
        return self

    def program(self, target: Target | None) -> str:
        return KINDS[self.kind](self.sizes, self.dtype)


class _Writer:
    """Writes loop nests over one tensor. A body sees its inputs in f32, as `%x0`, `%x1`..."""

    def __init__(self, sizes: Sizes, dtype: str) -> None:
        self.sizes, self.dtype = sizes, dtype
        self.arguments: list[str] = []
        self.lines = [
            f"%count = arith.constant {sizes[-1]}.0 : f32",
            "%epsilon = arith.constant 1.0e-05 : f32",
        ]

    def argument(self, name: str, per_column: bool = False) -> Use:
        loops = range(len(self.sizes))
        use = self._use(name, loops[-1:] if per_column else loops, self.dtype)
        self.arguments.append(f"{use.name}: {use.type}")
        return use

    def sum(self, name: str, inputs: list[Use], *body: str) -> Use:
        """`body` makes `%y` from the running value, `%so_far`."""
        result = self._use(name, range(len(self.sizes) - 1), "f32")
        self.lines += [
            f"%{name}_start = arith.constant 0.0 : f32",
            f"%{name}_empty = tensor.empty() : {result.type}",
            f"%{name}_init = linalg.fill ins(%{name}_start : f32) "
            f"outs(%{name}_empty : {result.type}) -> {result.type}",
        ]
        running = [line.replace("%so_far", f"%e{len(inputs)}") for line in body]
        return self._nest(result, inputs, [*running, "linalg.yield %y : f32"])

    def finish(self, inputs: list[Use], *body: str) -> Use:
        """`body` makes `%y`, an element of the result."""
        result = self._use("out", range(len(self.sizes)), self.dtype)
        self.lines.append(f"%out_init = tensor.empty() : {result.type}")
        stored = ["linalg.yield %y : f32"]
        if self.dtype != "f32":
            stored = [
                f"%narrow = arith.truncf %y : f32 to {self.dtype}",
                f"linalg.yield %narrow : {self.dtype}",
            ]
        return self._nest(result, inputs, [*body, *stored])

    def function(self, result: Use) -> str:
        lines = [*self.lines, f"return {result.name} : {result.type}"]
        return function("main", self.arguments, result.type, lines)

    def _use(self, name: str, loops: range, element: str) -> Use:
        return Use(f"%{name}", tuple(self.sizes[loop] for loop in loops), element, dims(loops))

    def _nest(self, result: Use, inputs: list[Use], body: list[str]) -> Use:
        for i, use in enumerate(inputs):
            if use.element == "f32":
                body = [line.replace(f"%x{i}", f"%e{i}") for line in body]
            else:
                body = [f"%x{i} = arith.extf %e{i} : {use.element} to f32", *body]
        init = result._replace(name=f"{result.name}_init")
        self.lines.append(f"{result.name} = {generic(len(self.sizes), [*inputs, init], body)}")
        return result


def _inverse_deviation(squares: str) -> list[str]:
    return [
        f"%variance = arith.divf {squares}, %count : f32",
        "%padded = arith.addf %variance, %epsilon : f32",
        "%factor = math.rsqrt %padded : f32",
    ]


def _rms_norm(sizes: Sizes, dtype: str) -> str:
    writer = _Writer(sizes, dtype)
    data, weight = writer.argument("data"), writer.argument("weight", per_column=True)
    squares = writer.sum(
        "squares",
        [data],
        "%square = arith.mulf %x0, %x0 : f32",
        "%y = arith.addf %square, %so_far : f32",
    )
    result = writer.finish(
        [data, squares, weight],
        *_inverse_deviation("%x1"),
        "%normal = arith.mulf %x0, %factor : f32",
        "%y = arith.mulf %normal, %x2 : f32",
    )
    return writer.function(result)


def _layer_norm(sizes: Sizes, dtype: str) -> str:
    """In a region, since only aggressive fusion puts two reductions in one dispatch."""
    rows = prod(sizes[:-1])
    writer = _Writer((rows, sizes[-1]) if rows > 1 else sizes[-1:], dtype)
    data = writer.argument("data")
    weight, bias = (writer.argument(name, per_column=True) for name in ("weight", "bias"))
    total = writer.sum("total", [data], "%y = arith.addf %x0, %so_far : f32")
    centre = ["%mean = arith.divf %x1, %count : f32", "%centred = arith.subf %x0, %mean : f32"]
    squares = writer.sum(
        "squares",
        [data, total],
        *centre,
        "%square = arith.mulf %centred, %centred : f32",
        "%y = arith.addf %square, %so_far : f32",
    )
    result = writer.finish(
        [data, total, squares, weight, bias],
        *centre,
        *_inverse_deviation("%x2"),
        "%normal = arith.mulf %centred, %factor : f32",
        "%scaled = arith.mulf %normal, %x3 : f32",
        "%y = arith.addf %scaled, %x4 : f32",
    )
    writer.lines.insert(0, f"%whole = flow.dispatch.region -> ({result.type}) {{")
    writer.lines += [f"flow.return {result.name} : {result.type}", "}"]
    return writer.function(result._replace(name="%whole"))


def _softmax(sizes: Sizes, dtype: str) -> str:
    stored, wide = tensor(sizes, dtype), tensor(sizes, "f32")
    lines = [
        f"%empty = tensor.empty() : {wide}",
        f"%out = linalg.softmax dimension({len(sizes) - 1}) "
        f"ins(%data : {wide}) outs(%empty : {wide}) -> {wide}",
    ]
    if dtype == "f32":
        return function("main", [f"%data: {wide}"], wide, [*lines, f"return %out : {wide}"])
    lines.insert(0, f"%data = arith.extf %given : {stored} to {wide}")
    lines += [f"%narrow = arith.truncf %out : {wide} to {stored}", f"return %narrow : {stored}"]
    return function("main", [f"%given: {stored}"], stored, lines)


KINDS = {"layernorm": _layer_norm, "rmsnorm": _rms_norm, "softmax": _softmax}
