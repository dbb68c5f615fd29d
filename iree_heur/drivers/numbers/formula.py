"""The NumPy reference: each tensor of a dispatch as a function of its indices.

Indices are arrays that broadcast, so a tile of a huge product costs only that tile. A reduction
adds an axis in front of them.
"""

import copy
import itertools
import operator
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers import (
    affine,
    elements,
    indexing,
    interface,
    loops,
    moves,
    rows,
    scalars,
    sizes,
)
from iree_heur.drivers.numbers.interface import Interface, Store
from iree_heur.drivers.numbers.loops import Formula, Index, Nest, Term, constant, flat, reshaped
from iree_heur.drivers.numbers.sizes import element_of
from iree_heur.drivers.numbers.tiled import tiled_product
from iree_heur.drivers.numbers.tolerance import is_narrow
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.ir import standalone
from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL
from iree_heur.model.problem import Sizes
from iree_heur.model.target import Target

_UNCHANGED = (*sizes.CASTS, "iree_codegen.load_from_buffer", WORKLOAD_ORDINAL)
_SINGLE_RESULT_FORMULAS = moves.FORMULAS | indexing.FORMULAS
_MOST_ITERATIONS = 2**12  # of a split reduction


class _Loops(NamedTuple):
    nest: Nest
    operands: list[Term]


def _index(expression: ir.AffineExpr) -> Index:
    function = affine.function_of(expression)
    return lambda loops: np.atleast_1d(function(loops))


def _term(formula: Formula, indices: Sequence[Index]) -> Term:
    return lambda loops: formula([index(loops) for index in indices])


class Formulas:
    """The formulas hold none of MLIR's objects.

    Sums are exact, and rounded once. With `in_program_order`, one in a 16-bit type is rounded after
    each term.
    """

    def __init__(self, dispatch: Interface, target: Target, in_program_order: bool = False) -> None:
        self.sizer, self._dispatch, self._target = dispatch.sizer, dispatch, target
        self._in_program_order = in_program_order
        self._known: dict[Any, Formula] = {}
        self.doubts: set[str] = set()
        self.narrow_sums: set[str] = set()  # the types of those that were met

    def of(self, value: ir.Value) -> Formula:
        if value not in self._known:
            op = walk.producer(value)
            if op is None:
                raise NotRun("no reference for a value that a loop carries")
            self._known[value] = self._build(op, value)
        return self._known[value]

    def stored(self, store: Store) -> Formula:
        """Over the shape of the store's source, or else of its target."""
        if store.source is not None:
            return self.of(store.source)
        return self._structured(store.op, interface.destinations(store.op).index(store.target))

    def body(self, op: ir.Operation) -> Formula:
        arguments = op.regions[0].blocks[0].arguments
        terms = {value: operator.itemgetter(number) for number, value in enumerate(arguments)}
        return self._scalar(walk.children(op)[-1].operands[0], dict(terms))

    def destination(self, op: ir.Operation) -> Formula:
        """An empty tensor that is stored as it is holds what the binding held."""
        initial, shape = sizes.shaped_operands(op)[-1], self.sizer.shape(op.results[0])
        if (producer := walk.producer(initial)) and producer.name == "tensor.empty":
            for store, output in zip(self._dispatch.stores, self._dispatch.outputs, strict=True):
                if store.source is not None and store.source == op.results[0]:
                    return reshaped(output.old_values, output.window.sizes, shape)
        return self.of(initial)

    def rounds_each_term(self, element: str) -> bool:
        if is_narrow(element):
            self.narrow_sums.add(element)
        return self._in_program_order and is_narrow(element)

    def _build(self, op: ir.Operation, value: ir.Value) -> Formula:
        shape, element = self.sizer.shape(value), element_of(value)
        result = ir.OpResult(value).result_number
        if tensor := self._dispatch.tensors.get(value):
            return lambda indices: tensor.read(flat(indices, shape))
        if op.name in (*_UNCHANGED, "util.assume.int"):
            return self.of(op.operands[result])
        if op.name in interface.RESHAPES:
            return reshaped(self.of(op.operands[0]), self.sizer.shape(op.operands[0]), shape)
        if op.name in sizes.SLICES:
            return self._slice(op, shape)
        if op.name == "tensor.empty":
            return constant(0)
        if op.name in (sizes.PUSH_CONSTANT, "tensor.dim", "memref.dim"):
            return constant(self.sizer.integer(value))
        if op.name == "arith.constant" and isinstance(value.type, ir.ShapedType):
            return _dense(op, shape, element)
        if op.name in _SINGLE_RESULT_FORMULAS:
            return _SINGLE_RESULT_FORMULAS[op.name](op, self)
        if op.name in rows.FORMULAS:
            return rows.FORMULAS[op.name](op, result, self)
        if op.name == "iree_codegen.inner_tiled":
            return tiled_product(op, list(map(self.of, op.operands)), self._target, self.sizer)
        if op.name == "iree_linalg_ext.online_attention":
            return self._attention(op, result)
        if op.name == "scf.forall":
            return self._parallel_loop(op, result)
        if op.name.startswith("linalg.") and len(op.regions):
            return self._structured(op, result)
        return self._scalar_op(op, [_term(self.of(source), []) for source in _scalar_operands(op)])

    def _slice(self, op: ir.Operation, shape: Sizes) -> Formula:
        source, window = self.of(op.operands[0]), self.sizer.slice(op)

        def sliced(indices: list[Array]) -> Array:
            moved = zip(window.offsets, indices, window.strides, strict=True)
            return source([offset + index * stride for offset, index, stride in moved])

        return reshaped(sliced, window.sizes, shape)

    def _parallel_loop(self, loop: ir.Operation, result: int) -> Formula:
        """Each iteration, such as one part of a split reduction, gives a slice of the result."""
        ranges, arguments = self.sizer.iterations(loop), list(loop.regions[0].blocks[0].arguments)
        if prod(map(len, ranges)) > _MOST_ITERATIONS:
            raise NotRun(f"no reference for a loop of over {_MOST_ITERATIONS:,} iterations")
        shared = arguments[len(ranges) :]
        initial = [self.of(value) for value in list(loop.operands)[-len(shared) :]]
        insertions = walk.children(walk.children(loop)[-1])
        parts = []
        for iteration in itertools.product(*ranges):
            induction_variables = dict(zip(arguments, iteration, strict=False))
            inner = copy.copy(self)
            inner.sizer = self.sizer.in_iteration(induction_variables)
            inner._known = self._known | dict(zip(shared, initial, strict=True))
            inner._known |= {value: constant(n) for value, n in induction_variables.items()}
            parts += [
                moves.slice_to_insert(op, inner)
                for op in insertions
                if op.operands[1] == shared[result]
            ]
        return moves.inserted(initial[result], parts)

    def _loops(self, op: ir.Operation, from_end: int) -> _Loops:
        """The nest keeps the loops of the operand that is so far from the last."""
        maps = sizes.indexing_maps(op)
        kept = maps[from_end].results
        if not all(isinstance(index, ir.AffineDimExpr) for index in kept):
            raise NotRun(f"no reference for the result map of {op.name}")
        terms = [
            _term(self.of(operand), list(map(_index, indexing_map.results)))
            for operand, indexing_map in zip(op.operands, maps, strict=True)
        ]
        nest = Nest(self.sizer.loop_bounds(op), tuple(index.position for index in kept))
        return _Loops(nest, terms)

    def _structured(self, op: ir.Operation, result: int) -> Formula:
        results = len(interface.destinations(op))
        nest, operands = self._loops(op, result - results)
        arguments = list(op.regions[0].blocks[0].arguments)
        terms = dict(zip(arguments, operands, strict=True))
        yielded = walk.children(op)[-1].operands[result]
        if not nest.reduced:
            body = self._scalar(yielded, terms)
            return lambda indices: body(nest.loops(indices))
        accumulator, element = arguments[result - results], element_of(yielded)
        start = terms[accumulator]
        for argument in arguments[-results:]:
            del terms[argument]
        last = walk.producer(yielded)
        name = last.name.removeprefix("arith.") if last else ""
        if last is None or name not in scalars.COMBINERS or accumulator not in list(last.operands):
            raise NotRun("no reference for this kind of reduction")
        term = last.operands[1 - list(last.operands).index(accumulator)]
        if name == "addf" and self.rounds_each_term(element):
            return loops.summed_in_order(nest, self._scalar(term, terms), start, element)
        product = walk.producer(term)
        if name[:3] == "add" and product and product.name == f"arith.mul{name[3]}":
            left, right = (self._scalar(factor, terms) for factor in product.operands)
            return loops.summed(nest, left, right, start, element)
        combine = scalars.COMBINERS[name]
        return loops.reduce(nest, combine, self._scalar(term, terms), start, element)

    def _scalar(self, value: ir.Value, terms: dict[Any, Term]) -> Term:
        """`terms` has the arguments of the body, and gains each value that is met."""
        if value in terms:
            return terms[value]
        op = walk.producer(value)
        if value in self._known or (op and op.parent.name in ("func.func", "scf.forall")):
            return _term(self.of(value), [])
        if op is None:
            raise NotRun("no reference for this kind of reduction")
        if op.name == "linalg.index":
            return operator.itemgetter(op.attributes["dim"].value)
        if op.name == "tensor.dim":
            return constant(self.sizer.integer(value))
        sources = [self._scalar(source, terms) for source in _scalar_operands(op)]
        terms[value] = _remembering(self._scalar_op(op, sources))
        return terms[value]

    def _scalar_op(self, op: ir.Operation, sources: list[Term]) -> Term:
        if op.name != "tensor.extract":
            function = scalars.function_of(op)
            return lambda loops: np.asarray(function(*(source(loops) for source in sources)))
        table, shape, doubts = (
            self.of(op.operands[0]),
            self.sizer.shape(op.operands[0]),
            self.doubts,
        )

        def extracted(loops: list[Array]) -> Array:
            indices = [source(loops) for source in sources]
            indexing.check_range(indices, shape, doubts)
            return table(indices)

        return extracted

    def _attention(self, op: ir.Operation, result: int) -> Formula:
        nest, (query, key, value, scale, *rest) = self._loops(op, result - len(op.results))
        of_query, of_key, of_value = (
            {index.position for index in indexing_map.results}
            for indexing_map in sizes.indexing_maps(op)[:3]
        )
        mask = rest[0] if len(rest) > len(op.results) else None
        is_boolean = element_of(op.operands[4])[0] == "i"
        if len(walk.children(op)) > 1 or result == 1:
            raise NotRun("no reference for attention that alters its scores or keeps their maximum")
        return loops.attend(
            nest,
            depth=sorted((of_query & of_key) - of_value),
            keys=sorted((of_key & of_value) - of_query),
            terms=(query, key, scale),
            value=value if result == 0 else None,
            mask=_additive(mask) if mask and is_boolean else mask,
        )


def _scalar_operands(op: ir.Operation) -> list[ir.Value]:
    return list(op.operands)[op.name == "tensor.extract" :]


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


def _dense(op: ir.Operation, shape: Sizes, element: str) -> Formula:
    attribute, places = op.attributes["value"], np.arange(prod(shape))
    if not isinstance(attribute, ir.DenseElementsAttr):
        values = elements.read(interface.words_in(_resource_bytes(op)), 0, places, element)
    elif attribute.is_splat:
        return constant(
            elements.rounded(np.array(attribute.get_splat_value().value), element).item()
        )
    else:
        try:
            values = elements.rounded(np.array([attribute[int(n)] for n in places]), element)
        except TypeError:
            raise NotRun(f"no reference for a constant of {element}") from None
    return lambda indices: values.take(flat(indices, shape), mode="clip")


def _resource_bytes(op: ir.Operation) -> Array:
    """The bindings give a resource only as text: hex digits, of which 8 are its alignment."""
    _, has_data, digits = standalone.resources(op).partition('"0x')
    if not has_data or element_of(op.results[0]) == "i1":
        raise NotRun("no reference for this kind of constant")
    return np.frombuffer(bytes.fromhex(digits[8:].partition('"')[0]), np.uint8)
