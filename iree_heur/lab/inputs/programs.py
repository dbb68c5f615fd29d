"""The matmuls and convolutions of an MLIR file, as selection will see them."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from pathlib import Path

from iree_heur.drivers.compile.describe import describe
from iree_heur.drivers.compile.job import Extracted
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item, Machine, of_extracted
from iree_heur.ir import standalone
from iree_heur.ir.configurer import Configurer
from iree_heur.ir.read import walk
from iree_heur.lab.inputs.shapes import einsum_of
from iree_heur.lab.inputs.typed import of_shape
from iree_heur.model.problem import DYNAMIC, Problem
from iree_heur.policy.loading import load_policy
from iree_heur.support import files
from iree_heur.support.errors import HeurError
from iree_heur.toolchain.flags import selection_options
from iree_heur.toolchain.kernels import Kernel

# Dumped executables and IREE's selection tests hold these, and no program around them.
_ALREADY_A_DISPATCH = rb"\bhal\.interface\.|\biree_codegen\.(load_from|store_to)_buffer"
_BYTECODE = b"ML\xefR"


def load(path: str, machines: Sequence[Machine], builder: Builder) -> list[Item]:
    chunks = _chunks(path)
    programs = [(chunk, on) for chunk in chunks if _is_program(chunk) for on in machines]
    formed = dict(zip(programs, builder.programs(programs), strict=True))
    items: list[Item] = []
    for chunk in chunks:
        found = [
            _of_program(path, chunk, on, formed[chunk, on])
            if (chunk, on) in formed
            else _as_written(path, chunk, on)
            for on in machines
        ]
        items += [item for row in zip_longest(*found) for item in row if item]
    if not items:
        raise HeurError(f"{path} holds no matmul or convolution")
    return items


def _is_program(chunk: bytes) -> bool:
    return chunk.startswith(_BYTECODE) or not re.search(_ALREADY_A_DISPATCH, chunk)


def _of_program(
    path: str, chunk: bytes, on: Machine, formed: list[Extracted] | Kernel
) -> list[Item]:
    if isinstance(formed, Kernel):
        standalone.parse(chunk, path)  # broken MLIR is an error, not a row
        reason = f"iree-compile stops before selection: {formed.finding()}"
        return [Item(Path(path).name, on, None, reason, failure=formed)]
    return [of_extracted(each, on) for each in formed if each.is_contraction]


def _chunks(path: str) -> list[bytes]:
    """The parts between `// -----` lines, each still on its own line numbers."""
    content = files.read_bytes(path)
    if content.startswith(_BYTECODE):
        return [content]
    text = files.read_text(path)
    cuts = [
        0,
        *(match.start() for match in re.finditer(r"^// -----$", text, re.MULTILINE)),
        len(text),
    ]
    return [
        ("\n" * text.count("\n", 0, start) + text[start:end]).encode()
        for start, end in pairwise(cuts)
    ]


def _as_written(path: str, chunk: bytes, on: Machine) -> list[Item]:
    configurer = Configurer([on.target], load_policy("upstream"), selection_options(on.line))
    module = standalone.parse(chunk, path)
    items = []
    for function in walk.functions(module.operation):
        dispatch = describe(configurer.select(function), configurer.surroundings(function).target)
        if dispatch.is_contraction:
            whole = configurer.is_for_gpu(function) and dispatch.target.arch == on.target.arch  # type: ignore[union-attr]
            items.append(
                of_extracted(
                    dispatch._replace(executable=standalone.of(function) if whole else ""), on
                )
            )
    return items


def as_shape(item: Item) -> Item:
    """A dispatch's root op as a shape, which can be compiled and run on its own."""
    problem = item.problem
    if item.shape:
        return item
    try:
        if not (isinstance(problem, Problem) and item.executable):
            raise HeurError(item.reason or "it is not part of a program")
        if DYNAMIC in problem.bounds:
            raise HeurError("it has dynamic sizes")
        shape = einsum_of(standalone.root_indices(item.executable, item.name), problem)
        alone = of_shape(shape, item.machine, item.name)
        if alone.problem not in (problem, problem._replace(accumulates=problem.reads_init)):
            raise HeurError("on its own it becomes another problem")
    except HeurError as error:
        return Item(item.name, item.machine, None, f"cannot be timed: {error}")
    return alone
