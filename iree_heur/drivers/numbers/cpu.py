"""The other reference: the dispatch's ops as a plain function, run by IREE's llvm-cpu backend."""

import subprocess
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers import elements
from iree_heur.drivers.numbers.formula import Formulas
from iree_heur.drivers.numbers.interface import (
    LOADS,
    PUSH_CONSTANT,
    STORES,
    Interface,
    flat,
    shape_and_element,
    unflat,
)
from iree_heur.drivers.numbers.loops import Formula
from iree_heur.emulator.errors import NotRun
from iree_heur.ir.read import walk
from iree_heur.model.problem import Sizes
from iree_heur.support import cleanup
from iree_heur.toolchain import kernels, native

_MOST_ELEMENTS, _AT_ONCE = 2**25, 2**19
_SECONDS = 120
_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
    "--iree-input-demote-f64-to-f32=false",
    "--mlir-disable-threading",
)


class _Passed(NamedTuple):
    """A tensor that goes in or out, in a type that a NumPy file can hold."""

    shape: Sizes
    element: str

    @property
    def carrier(self) -> str:
        kind = "f" if self.element in elements.FLOATS else "i"
        return f"{kind}{max(elements.width(self.element), 32)}"

    def type(self, element: str) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}>"

    def cast(self, value: str, inward: bool) -> str:
        narrows, widens = ("truncf", "extf") if self.carrier[0] == "f" else ("trunci", "extsi")
        name = "bitcast" if self.carrier == self.element else narrows if inward else widens
        types = self.type(self.carrier), self.type(self.element)
        return f"arith.{name} {value} : {' to '.join(types if inward else types[::-1])}"


class Function(NamedTuple):
    text: str
    inputs: list[tuple[_Passed, Formula]]
    results: list[_Passed]


def function_of(function: ir.Operation, dispatch: Interface, reader: Formulas) -> Function:
    """Each load becomes an argument, and each store a result."""
    inputs: list[tuple[_Passed, Formula]] = []
    results: list[_Passed] = []
    lines = []
    for op in walk.children(function)[:-1]:
        made = op.results[0] if len(op.results) else None
        if op.name in STORES:
            passed = _Passed(*shape_and_element(op.operands[0].type))
            lines.append(f"%result{len(results)} = {passed.cast(_name(op.operands[0]), False)}")
            results.append(passed)
        elif op.name in LOADS:
            passed = _Passed(*shape_and_element(op.results[0].type))
            lines.append(f"{_name(made)} = {passed.cast(f'%input{len(inputs)}', True)}")
            inputs.append((passed, reader.of(made)))
        elif op.name == PUSH_CONSTANT:
            number = dispatch.constants[op.attributes["ordinal"].value]
            lines.append(f"{_name(made)} = arith.constant {number} : i32")
        elif not (made and str(made.type).startswith(("memref", "!iree_tensor_ext"))):
            lines.append(op.get_asm(use_local_scope=True, assume_verified=True))
    if len(results) != len(dispatch.outputs):
        raise NotRun("it stores from within a loop")
    arguments = (f"%input{at}: {each.type(each.carrier)}" for at, (each, _) in enumerate(inputs))
    types = ", ".join(each.type(each.carrier) for each in results)
    names = ", ".join(f"%result{at}" for at in range(len(results)))
    heading = f"func.func @main({', '.join(arguments)}) -> ({types}) {{"
    return Function("\n".join([heading, *lines, f"return {names} : {types}", "}"]), inputs, results)


def _name(value: ir.Value) -> str:
    return str(value.get_name(use_local_scope=True))


def formulas(function: Function) -> list[Formula]:
    """Of each result. Unlike NumPy's, these need the operands whole."""
    tensors = [*(each for each, _ in function.inputs), *function.results]
    if sum(prod(each.shape) for each in tensors) > _MOST_ELEMENTS:
        raise NotRun("it is too large to run whole on llvm-cpu")
    runner = _runner()
    with cleanup.scratch_directory() as directory:
        module = f"{directory}/main.vmfb"
        _execute([native.tool("iree-compile"), *_FLAGS, "-", "-o", module], function, directory)
        command = [runner, f"--module={module}", "--device=local-sync", "--function=main"]
        for at, (passed, formula) in enumerate(function.inputs):
            np.save(f"{directory}/input{at}.npy", _whole(passed, formula))
            command.append(f"--input=@{directory}/input{at}.npy")
        paths = [f"{directory}/result{at}.npy" for at in range(len(function.results))]
        _execute([*command, *(f"--output=@{path}" for path in paths)], function, directory)
        return [_looked_up(np.load(path)) for path in paths]


def _runner() -> str:
    spec = find_spec("iree._runtime_libs")
    if spec is None or spec.origin is None:
        raise NotRun("llvm-cpu needs iree-heur's `runtime` extra")
    return str(Path(spec.origin).with_name("iree-run-module"))


def _execute(command: list[str], function: Function, directory: Path) -> None:
    try:
        result = native.execute(
            command, function.text.encode(), _SECONDS, str(directory), counts_cpu=True
        )
    except subprocess.TimeoutExpired:
        raise NotRun(f"llvm-cpu gives no result in {_SECONDS} s") from None
    if result.returncode:
        log = result.stderr.decode(errors="replace")
        raise NotRun(f"llvm-cpu fails: {kernels.failure(result.returncode, log, None).detail}")


def _whole(passed: _Passed, formula: Formula) -> np.ndarray:
    kind = passed.carrier.replace("i", "int").replace("f", "float")
    values = np.empty(prod(passed.shape), kind)
    for first in range(0, len(values), _AT_ONCE):
        places = np.arange(first, min(first + _AT_ONCE, len(values)))
        values[places] = formula(unflat(places, passed.shape))
    return values.reshape(passed.shape)


def _looked_up(values: np.ndarray) -> Formula:
    return lambda indices: values.take(flat(indices, values.shape))
