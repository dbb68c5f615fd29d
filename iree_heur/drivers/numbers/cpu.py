"""The other reference: the dispatch's ops as a plain function, run by IREE's llvm-cpu backend."""

import subprocess
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers import elements, sizes
from iree_heur.drivers.numbers.formula import Formulas
from iree_heur.drivers.numbers.interface import LOADS, STORES, Interface
from iree_heur.drivers.numbers.loops import Formula, flat, unflat
from iree_heur.emulator.errors import NotRun
from iree_heur.ir import standalone
from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL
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
# The attributes that choose a GPU kernel, which llvm-cpu would refuse or misread.
_CONFIGS = ("compilation_info", "lowering_config", "decomposition_config")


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

    def taken(self, argument: str, value: ir.Value) -> list[str]:
        """The lines that define the value from the argument."""
        narrows = "truncf" if self.carrier[0] == "f" else "trunci"
        name = "bitcast" if self.carrier == self.element else narrows
        wide, narrow = self.type(self.carrier), self.type(self.element)
        return [
            f"{argument}_static = arith.{name} {argument} : {wide} to {narrow}",
            f"{_name(value)} = tensor.cast {argument}_static : {narrow} to {value.type}",
        ]

    def returned(self, result: str, value: ir.Value) -> list[str]:
        """The lines that define the result from the value."""
        widens = "extf" if self.carrier[0] == "f" else "extsi"
        name = "bitcast" if self.carrier == self.element else widens
        wide, narrow = self.type(self.carrier), self.type(self.element)
        return [
            f"{result}_static = tensor.cast {_name(value)} : {value.type} to {narrow}",
            f"{result} = arith.{name} {result}_static : {narrow} to {wide}",
        ]


class Function(NamedTuple):
    text: str
    inputs: list[tuple[_Passed, Formula]]
    results: list[_Passed]


def drop_gpu_configs(op: ir.Operation) -> None:
    for name in _CONFIGS:
        if name in op.attributes:
            del op.attributes[name]


def function_of(function: ir.Operation, dispatch: Interface, reader: Formulas) -> Function:
    """Each load becomes an argument, and each store a result. The ops lose their configs."""
    for op in sizes.nested(function):
        drop_gpu_configs(op)
    inputs: list[tuple[_Passed, Formula]] = []
    results: list[_Passed] = []
    lines = []
    for op in walk.children(function)[:-1]:
        value: Any = op.operands[0] if op.name in STORES else next(iter(op.results), None)
        if op.name in (*STORES, *LOADS):
            passed = _Passed(reader.sizer.shape(value), sizes.element_of(value))
        if op.name in STORES:
            lines += passed.returned(f"%result{len(results)}", value)
            results.append(passed)
        elif op.name in LOADS:
            lines += passed.taken(f"%input{len(inputs)}", value)
            inputs.append((passed, reader.of(value)))
        elif op.name in (sizes.PUSH_CONSTANT, WORKLOAD_ORDINAL, "memref.dim"):
            number = reader.sizer.integer(value)
            lines.append(f"{_name(value)} = arith.constant {number} : {value.type}")
        elif not (value and str(value.type).startswith(("memref", "!iree_tensor_ext"))):
            lines.append(op.get_asm(use_local_scope=True, assume_verified=True))
    if len(results) != len(dispatch.outputs):
        raise NotRun("it stores from within a loop, or works on buffers")
    text = _function_text([passed for passed, _ in inputs], lines, results)
    return Function(text + standalone.resources(function), inputs, results)


def _function_text(inputs: list[_Passed], body: list[str], results: list[_Passed]) -> str:
    arguments = (f"%input{n}: {passed.type(passed.carrier)}" for n, passed in enumerate(inputs))
    types = ", ".join(passed.type(passed.carrier) for passed in results)
    names = ", ".join(f"%result{n}" for n in range(len(results)))
    heading = f"func.func @main({', '.join(arguments)}) -> ({types}) {{"
    return "\n".join([heading, *body, f"return {names} : {types}", "}\n"])


def _name(value: ir.Value) -> str:
    return str(value.get_name(use_local_scope=True))


def formulas(function: Function) -> list[Formula]:
    """Of each result. Unlike NumPy's, these need the operands whole."""
    tensors = [*(passed for passed, _ in function.inputs), *function.results]
    if sum(prod(tensor.shape) for tensor in tensors) > _MOST_ELEMENTS:
        raise NotRun("it is too large to run whole on llvm-cpu")
    run_module = runner()
    with cleanup.scratch_directory() as directory:
        module = f"{directory}/main.vmfb"
        _execute([native.tool("iree-compile"), *_FLAGS, "-", "-o", module], function, directory)
        command = [run_module, f"--module={module}", "--device=local-sync", "--function=main"]
        for number, (passed, formula) in enumerate(function.inputs):
            np.save(f"{directory}/input{number}.npy", _whole(passed, formula))
            command.append(f"--input=@{directory}/input{number}.npy")
        paths = [f"{directory}/result{number}.npy" for number in range(len(function.results))]
        _execute([*command, *(f"--output=@{path}" for path in paths)], function, directory)
        return [_looked_up(np.load(path)) for path in paths]


def runner() -> str:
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
