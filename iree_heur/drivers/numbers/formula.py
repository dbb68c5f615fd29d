"""The NumPy reference: each tensor of a dispatch as a function of its indices.

Indices are arrays that broadcast, so a tile of a huge product costs only that tile. A reduction
adds an axis in front of them.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers import elements, interface, moves, scalars
from iree_heur.drivers.numbers.interface import Interface, flat, shape_and_element, unflat
from iree_heur.drivers.numbers.loops import Formula, Index, Nest, Term, attend, reduce, summed
from iree_heur.drivers.numbers.tiled import tiled_product
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.ir.private import linalg
from iree_heur.ir.read import walk
from iree_heur.model.problem import Sizes
from iree_heur.model.target import Target

_AFFINE: dict[Any, Callable[[Any, Any], Any]] = {
    ir.AffineAddExpr: np.add,
    ir.AffineMulExpr: np.multiply,
    ir.AffineModExpr: np.mod,
    ir.AffineFloorDivExpr: np.floor_divide,
}
_SLICES = ("memref.subview", "tensor.extract_slice", "iree_tensor_ext.dispatch.tensor.load")
_SAME = (*interface.CASTS, "iree_codegen.load_from_buffer")


class _Loops(NamedTuple):
    nest: Nest
    operands: list[Term]


def reshaped(formula: Formula, source: Sizes, shape: Sizes) -> Formula:
    """A formula over `shape`, from one over `source`."""
    kept = [axis for axis, size in enumerate(shape) if size > 1]
    if [shape[axis] for axis in kept] != [size for size in source if size > 1]:
        return lambda indices: formula(unflat(flat(indices, shape), source))

    def without_units(indices: list[Array]) -> Array:
        rest = iter(indices[axis] for axis in kept)
        return formula([next(rest) if size > 1 else np.zeros(1, np.int64) for size in source])

    return without_units


def _index(expression: ir.AffineExpr) -> Index:
    if isinstance(expression, ir.AffineDimExpr):
        position = expression.position
        return lambda loops: loops[position]
    if isinstance(expression, ir.AffineConstantExpr):
        value = np.array([expression.value])
        return lambda loops: value
    if type(expression) not in _AFFINE:
        raise NotRun(f"no reference for the index {expression}")
    combine, left, right = _AFFINE[type(expression)], *map(_index, (expression.lhs, expression.rhs))
    return lambda loops: np.asarray(combine(left(loops), right(loops)))


def _term(formula: Formula, indices: Sequence[Index]) -> Term:
    return lambda loops: formula([index(loops) for index in indices])


class Formulas:
    """The formulas hold none of MLIR's objects."""

    def __init__(self, dispatch: Interface, target: Target) -> None:
        self._dispatch, self._target = dispatch, target
        self._known: dict[Any, Formula] = {}

    def of(self, value: ir.Value) -> Formula:
        if value not in self._known:
            op = walk.producer(value)
            if op is None:
                raise NotRun("no reference for a value that a loop carries")
            self._known[value] = self._build(op, value)
        return self._known[value]

    def _build(self, op: ir.Operation, value: ir.Value) -> Formula:
        shape, element = shape_and_element(value.type)
        if tensor := self._dispatch.tensors.get(value):
            return lambda indices: tensor.read(flat(indices, shape))
        if op.name in _SAME:
            return self.of(op.operands[0])
        if op.name in interface.RESHAPES:
            source = op.operands[0]
            return reshaped(self.of(source), shape_and_element(source.type)[0], shape)
        if op.name in _SLICES:
            return self._slice(op, shape)
        if op.name == "tensor.empty":
            return lambda indices: np.zeros(1, np.int64)
        if op.name == interface.PUSH_CONSTANT:
            number = self._dispatch.constants[op.attributes["ordinal"].value]
            return lambda indices: elements.rounded(np.array([number]), element)
        if op.name == "arith.constant" and shape:
            return _dense(op.attributes["value"], shape, element)
        if op.name in moves.FORMULAS:
            return moves.FORMULAS[op.name](op, self.of)
        if op.name == "iree_codegen.inner_tiled":
            return tiled_product(op, list(map(self.of, op.operands)), self._target, element)
        if op.name == "iree_linalg_ext.online_attention":
            return self._attention(op, list(op.results).index(value))
        if op.name.startswith("linalg.") and len(op.regions):
            return self._structured(op, list(op.results).index(value), element)
        function, sources = scalars.function_of(op), list(map(self.of, op.operands))
        return lambda indices: np.asarray(function(*(each([]) for each in sources)))

    def _slice(self, op: ir.Operation, shape: Sizes) -> Formula:
        source, window = self.of(op.operands[0]), interface.window_of(op, op.operands[0])

        def sliced(indices: list[Array]) -> Array:
            moved = zip(window.offsets, indices, window.strides, strict=True)
            return source([offset + index * stride for offset, index, stride in moved])

        return reshaped(sliced, window.sizes, shape)

    def _loops(self, op: ir.Operation, maps: list[ir.AffineMap], result: int) -> _Loops:
        bounds = [0] * maps[0].n_dims
        for operand, indexing in zip(op.operands, maps, strict=True):
            for size, index in zip(
                shape_and_element(operand.type)[0], indexing.results, strict=True
            ):
                if isinstance(index, ir.AffineDimExpr):
                    bounds[index.position] = size
        kept = maps[result - len(op.results)].results
        if not all(isinstance(each, ir.AffineDimExpr) for each in kept):
            raise NotRun(f"no reference for the result map of {op.name}")
        terms = [
            _term(self.of(operand), list(map(_index, indexing.results)))
            for operand, indexing in zip(op.operands, maps, strict=True)
        ]
        return _Loops(Nest(tuple(bounds), tuple(each.position for each in kept)), terms)

    def _structured(self, op: ir.Operation, result: int, element: str) -> Formula:
        nest, operands = self._loops(op, maps_of(op), result)
        block = op.regions[0].blocks[0]
        terms = dict(zip(block.arguments, operands, strict=True))
        yielded = walk.children(op)[-1].operands[result]
        if not nest.reduced:
            body = self._scalar(yielded, terms)
            return lambda indices: body(nest.loops(indices))
        so_far = block.arguments[len(operands) - len(op.results) + result]
        start = terms[so_far]
        for argument in list(block.arguments)[-len(op.results) :]:
            del terms[argument]
        last = walk.producer(yielded)
        name = last.name.removeprefix("arith.") if last else ""
        if last is None or name not in scalars.COMBINERS or so_far not in list(last.operands):
            raise NotRun("no reference for this kind of reduction")
        each = last.operands[1 - list(last.operands).index(so_far)]
        product = walk.producer(each)
        if name[:3] == "add" and product and product.name == f"arith.mul{name[3]}":
            left, right = (self._scalar(factor, terms) for factor in product.operands)
            return summed(nest, left, right, start, element)
        return reduce(nest, scalars.COMBINERS[name], self._scalar(each, terms), start, element)

    def _scalar(self, value: ir.Value, terms: dict[Any, Term]) -> Term:
        """`terms` has the arguments of the body, and gains each value that is met."""
        if value in terms:
            return terms[value]
        op = walk.producer(value)
        if op is None:
            raise NotRun("no reference for this kind of reduction")
        if op.name == "linalg.index":
            loop = op.attributes["dim"].value
            return lambda loops: loops[loop]
        if op.parent.name == "func.func":
            return _term(self.of(value), [])
        if op.name == "tensor.extract":
            table, *indices = op.operands
            return _term(self.of(table), [self._scalar(each, terms) for each in indices])
        function = scalars.function_of(op)
        sources = [self._scalar(each, terms) for each in op.operands]
        terms[value] = _remembering(lambda loops: function(*(each(loops) for each in sources)))
        return terms[value]

    def _attention(self, op: ir.Operation, result: int) -> Formula:
        maps = maps_of(op)
        nest, (query, key, value, scale, *rest) = self._loops(op, maps, result)
        loops = [{each.position for each in indexing.results} for indexing in maps[:3]]
        depth, keys = (loops[0] & loops[1]) - loops[2], (loops[1] & loops[2]) - loops[0]
        mask = rest[0] if len(rest) > len(op.results) else None
        is_boolean = shape_and_element(op.operands[4].type)[1][0] == "i"
        if len(walk.children(op)) > 1 or result == 1:
            raise NotRun("no reference for attention that alters its scores or keeps their maximum")
        return attend(
            nest,
            depth=sorted(depth),
            keys=sorted(keys),
            terms=(query, key, scale),
            value=value if result == 0 else None,
            mask=_additive(mask) if mask and is_boolean else mask,
        )


def _additive(mask: Term) -> Term:
    return lambda loops: np.where(mask(loops) != 0, 0.0, -np.inf)


def _remembering(term: Term) -> Term:
    """So that a value which the body uses twice is computed once."""
    last: list[Any] = [None, None]

    def remembered(loops: list[Array]) -> Array:
        if last[0] is not loops:
            last[:] = loops, term(loops)
        return np.asarray(last[1])

    return remembered


def maps_of(op: ir.Operation) -> list[ir.AffineMap]:
    if "indexing_maps" in op.attributes:
        return [each.value for each in op.attributes["indexing_maps"]]
    return [each.value for each in linalg.get_indexing_maps(op)]


def _dense(attribute: Any, shape: Sizes, element: str) -> Formula:
    if not isinstance(attribute, ir.DenseElementsAttr):
        raise NotRun("no reference for this kind of constant")
    if attribute.is_splat:
        splat = elements.rounded(np.array([attribute.get_splat_value().value]), element)
        return lambda indices: splat
    try:
        values = elements.rounded(np.array([attribute[at] for at in range(prod(shape))]), element)
    except TypeError:
        raise NotRun(f"no reference for a constant of {element}") from None
    return lambda indices: values[flat(indices, shape)]
