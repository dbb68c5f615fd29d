"""Writes the ops that a rewrite adds."""

from collections.abc import Sequence
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.ir.passes.rewrite.loops import along, iterators, map_text
from iree_heur.ir.passes.splice import splice
from iree_heur.model.graph import MAP_STORE, Map
from iree_heur.model.problem import Sizes

Size = int | str  # a number, or the name of an index value


class Tensor(NamedTuple):
    name: str
    sizes: tuple[Size, ...]
    element: str

    @property
    def type(self) -> str:
        sizes = ("?" if isinstance(size, str) else str(size) for size in self.sizes)
        return f"tensor<{'x'.join((*sizes, self.element))}>"


def _listed(tensors: Sequence[Tensor]) -> str:
    names = ", ".join(tensor.name for tensor in tensors)
    return f"{names} : {', '.join(tensor.type for tensor in tensors)}"


class Emitter:
    """Collects the text of some ops. `insert` then puts them into the program."""

    def __init__(self) -> None:
        self._arguments: list[ir.Value] = []
        self._lines: list[str] = []

    def op(self, text: str, results: int = 1) -> str:
        """Adds an op, and gives the name of its results."""
        name = f"%{len(self._lines)}"
        self._lines.append(f"{name}:{results} = {text}")
        return name

    def index(self, size: Size) -> str:
        return size if isinstance(size, str) else self.op(f"arith.constant {size} : index")

    def zero(self, element: str) -> str:
        return self.op(f"arith.constant {'0' if element[0] == 'i' else '0.0'} : {element}")

    def value(self, value: ir.Value) -> str:
        """Gives a name to a value of the program."""
        self._arguments.append(value)
        return f"%argument{len(self._arguments) - 1}"

    def tensor(self, value: ir.Value) -> Tensor:
        """A tensor of the program, with its sizes."""
        name, kind = self.value(value), value.type
        sizes = tuple(
            size if size >= 0 else self.op(f"tensor.dim {name}, {self.index(axis)} : {kind}")
            for axis, size in enumerate(kind.shape)
        )
        return Tensor(name, sizes, str(kind.element_type))

    def empty(self, sizes: Sequence[Size], element: str) -> Tensor:
        tensor = Tensor("", tuple(sizes), element)
        dynamic = ", ".join(size for size in sizes if isinstance(size, str))
        return tensor._replace(name=self.op(f"tensor.empty({dynamic}) : {tensor.type}"))

    def zeros(self, sizes: Sequence[Size], element: str) -> Tensor:
        return self.filled(sizes, element, self.zero(element))

    def filled(self, sizes: Sequence[Size], element: str, value: str) -> Tensor:
        empty = self.empty(sizes, element)
        fill = f"linalg.fill ins({value} : {element}) outs({_listed([empty])})"
        return empty._replace(name=self.op(f"{fill} -> {empty.type}"))

    def generic(
        self,
        inputs: Sequence[tuple[Tensor, Map]],
        inits: Sequence[Tensor],
        body: Sequence[str],
        reductions: Sizes = (),
    ) -> list[Tensor]:
        """The inits lie along the first loops. The body has %in0, %in1 and so on, and %out0."""
        rank, tensors = len(inits[0].sizes), [tensor for tensor, _ in inputs]
        count = rank + len(reductions)
        maps = [*(indices for _, indices in inputs), *[along(range(rank))] * len(inits)]
        spelled = ", ".join(map_text(count, indices) for indices in maps)
        kinds = ", ".join(f'"{kind}"' for kind in iterators(count, reductions))
        scalars = (
            f"%{side}{number}: {tensor.element}"
            for side, own in (("in", tensors), ("out", inits))
            for number, tensor in enumerate(own)
        )
        lines = [
            f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}}",
            f"ins({_listed(tensors)})" if inputs else "",
            f"outs({_listed(inits)}) {{",
            f"^bb0({', '.join(scalars)}):",
            *body,
            f"}} -> ({', '.join(init.type for init in inits)})",
        ]
        name = self.op("\n".join(lines), results=len(inits))
        return [init._replace(name=f"{name}#{number}") for number, init in enumerate(inits)]

    def gather(
        self,
        sources: Sequence[Tensor],
        sizes: Sequence[Size],
        reads: Map,
        padded_axes: Sizes = (),
        filler: str = "",
    ) -> list[Tensor]:
        """Copies of these sizes, with the filler past the end of each padded axis of the sources.

        The sources have one type and size. It is one dispatch, which IREE does not fuse into its
        users. Of each `tensor.pad` it would make two.
        """
        rank, element = len(sizes), sources[0].element
        body = [f"%d{axis} = linalg.index {axis} : index" for axis in range(rank)]
        position = ", ".join(f"%d{axis}" for axis in range(rank))
        indices = []
        for axis, index in enumerate(reads):
            body.append(f"%i{axis} = affine.apply {map_text(rank, (index,))}({position})")
            indices.append(f"%clamped{axis}" if axis in padded_axes else f"%i{axis}")
        for axis in padded_axes:
            end = self.index(sources[0].sizes[axis])
            last = self.op(f"arith.subi {end}, {self.index(1)} : index")
            body.append(f"%clamped{axis} = arith.minsi %i{axis}, {last} : index")
            body.append(f"%inside{axis} = arith.cmpi slt, %i{axis}, {end} : index")
        values = []
        for source in sources:
            value = f"%v{len(body)}"
            body.append(
                f"{value} = tensor.extract {source.name}[{', '.join(indices)}] : {source.type}"
            )
            for axis in padded_axes:
                inside, value = value, f"%v{len(body)}"
                body.append(f"{value} = arith.select %inside{axis}, {inside}, {filler} : {element}")
            values.append(value)
        body.append(f"linalg.yield {', '.join(values)} : {', '.join([element] * len(values))}")
        return self.generic([], [self.empty(sizes, element) for _ in sources], body)

    def masked_store(self, source: Tensor, sizes: Sequence[Size]) -> Tensor:
        """The first elements along each axis. IREE can fuse it into the stores of its producer."""
        result, axes = self.empty(sizes, source.element), range(len(sizes))
        body, mask = [], self.op("arith.constant true")
        for axis, size in enumerate(sizes):
            if isinstance(size, str) or size != source.sizes[axis]:
                body.append(f"%inside{axis} = arith.cmpi ult, %d{axis}, {self.index(size)} : index")
                body.append(f"%mask{axis} = arith.andi {mask}, %inside{axis} : i1")
                mask = f"%mask{axis}"
        indices = "".join(f"%d{axis}, " for axis in axes)
        lines = [
            f"{MAP_STORE} {source.name} into {result.name} {{",
            f"^bb0({', '.join(f'%d{axis}: index' for axis in axes)}):",
            *body,
            f"iree_linalg_ext.yield {indices}{mask} : {'index, ' * len(sizes)}i1",
            f"}} : {source.type} into {result.type} -> {result.type}",
        ]
        return result._replace(name=self.op("\n".join(lines)))

    def insert(
        self, results: Sequence[Tensor], before: ir.Operation, location: ir.Location
    ) -> list[ir.Value]:
        arguments = (f"%argument{n}: {value.type}" for n, value in enumerate(self._arguments))
        types = ", ".join(tensor.type for tensor in results)
        heading = f"func.func @added({', '.join(arguments)}) -> ({types}) {{"
        text = "\n".join([heading, *self._lines, f"return {_listed(results)}", "}"])
        return splice(text, self._arguments, before, location)
