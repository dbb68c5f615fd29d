"""The pieces of MLIR from which a shape's program is written."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iree_heur.model.problem import Sizes


class Use(NamedTuple):
    """A tensor as the operand of a loop nest."""

    name: str
    shape: Sizes
    element: str
    indices: str

    @property
    def type(self) -> str:
        return tensor(self.shape, self.element)


def tensor(shape: Sizes, element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def dims(loops: Iterable[int]) -> str:
    return ", ".join(f"d{loop}" for loop in loops)


def indexing_maps(loops: int, indices: Iterable[str]) -> str:
    maps = (f"affine_map<({dims(range(loops))}) -> ({each})>" for each in indices)
    return f"indexing_maps = [{', '.join(maps)}]"


def generic(loops: int, operands: Sequence[Use], body: Sequence[str]) -> str:
    """The last operand is the result, and has the parallel loops. `body` sees `%e0`, `%e1`..."""
    *inputs, init = operands
    kinds = ['"parallel"'] * len(init.shape) + ['"reduction"'] * (loops - len(init.shape))
    names, types = ", ".join(use.name for use in inputs), ", ".join(use.type for use in inputs)
    ins = f"ins({names} : {types}) " if inputs else ""
    arguments = ", ".join(f"%e{i}: {use.element}" for i, use in enumerate(operands))
    statements = "".join(f"    {line}\n" for line in body)
    return (
        f"linalg.generic {{{indexing_maps(loops, (use.indices for use in operands))}, "
        f"iterator_types = [{', '.join(kinds)}]}}\n"
        f"      {ins}outs({init.name} : {init.type}) {{\n"
        f"  ^bb0({arguments}):\n{statements}  }} -> {init.type}"
    )


def function(name: str, arguments: Sequence[str], returned: str, lines: Sequence[str]) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @{name}({', '.join(arguments)}) -> {returned} {{\n{body}}}\n"
