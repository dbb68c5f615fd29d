"""Chooses the workgroups to run, runs them, and says whether the kernel is right."""

from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from math import inf, prod
from pathlib import Path
from time import thread_time
from typing import NamedTuple

import numpy as np

from iree_heur.drivers.numbers import compare, cpu
from iree_heur.drivers.numbers.formula import Formulas, reshaped
from iree_heur.drivers.numbers.interface import Interface, shape_and_element
from iree_heur.drivers.numbers.loops import Formula
from iree_heur.drivers.numbers.tolerance import Tolerance, tolerance_of
from iree_heur.emulator import assembly, launch
from iree_heur.emulator.errors import Fault, NotRun
from iree_heur.emulator.memory import Buffer
from iree_heur.ir import standalone
from iree_heur.model.target import Target
from iree_heur.toolchain.kernels import Code, Verdict

_FEW_THREADS = 2048  # run whole, however many steps they take
# A problem also runs whole if its result has at most so many elements and it takes so many steps.
_SMALL = ((2**16, 200_000), (2**20, 20_000))
_MOST_EDGES = 4


class Subject(NamedTuple):
    """A dispatch, with all that is needed to judge any kernel compiled from it."""

    name: str
    interface: Interface
    formulas: list[Formula]  # of each output, over its window
    tolerance: Tolerance
    reference: str


@cache
def fingerprint() -> str:
    """Of all that a verdict depends on beside the kernel, for the cache."""
    folders = (Path(__file__).parent, Path(launch.__file__).parent)
    sources = sorted(path for folder in folders for path in folder.rglob("*.py"))
    digest = sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{digest} {find_spec('iree.runtime') is not None}"


def subject(executable: str, name: str, target: Target, on_cpu: bool = False) -> Subject:
    """The reference is NumPy's unless that lacks an op, or llvm-cpu's is asked for."""
    with standalone.opened(executable, name) as function:
        interface, tolerance = Interface(function), tolerance_of(function)
        reader, lack = Formulas(interface, target), ""
        stored = [store.operands[0] for store in interface.stores]
        shapes = [shape_and_element(value.type)[0] for value in stored]
        try:
            formulas = list(map(reader.of, stored))
        except NotRun as reason:
            on_cpu, lack = True, f"{reason}, and "
        plain = cpu.function_of(function, interface, reader) if on_cpu else None
        interface.forget_ir()
        del reader, stored  # MLIR's objects must not outlive the lock on their context
    try:
        formulas = cpu.formulas(plain) if plain else formulas
    except NotRun as reason:
        raise NotRun(f"{lack}{reason}") from None
    windows = (output.window.sizes for output in interface.outputs)
    formulas = list(map(reshaped, formulas, shapes, windows))
    return Subject(name, interface, formulas, tolerance, "llvm-cpu" if plain else "NumPy")


def of_executable(
    executable: str, name: str, target: Target, code: Code, timeout: float = inf
) -> Verdict:
    start = thread_time()
    try:
        found = judge(subject(executable, name, target), code, deadline=start + timeout)
    except NotRun as reason:
        found = Verdict(None, str(reason))
    return found._replace(seconds=thread_time() - start)


def judge(
    dispatch: Subject, code: Code, limit: int = launch.MAX_STEPS, deadline: float = inf
) -> Verdict:
    run = _Run(dispatch, code, limit, deadline)
    try:
        with np.errstate(all="ignore"):
            run.execute()
            run.check()
    except NotRun as reason:
        return Verdict(None, str(reason))
    except Fault as fault:
        return Verdict("wrong", str(fault), run.scope(), run.steps)
    detail = f"matches {dispatch.reference} {dispatch.tolerance.describe()}"
    return Verdict("right", detail, run.scope(), run.steps)


def sample(code: Code) -> list[int]:
    """The first and last workgroups, and those that are last along just one loop."""
    total = prod(code.grid)
    counts = code.tile_counts if prod(code.tile_counts) == total else code.grid[::-1]
    edges = [(count - 1) * prod(counts[at + 1 :]) for at, count in enumerate(counts) if count > 1]
    return sorted({0, *edges[-_MOST_EDGES:], total - 1})


class _Run:
    def __init__(self, dispatch: Subject, code: Code, limit: int, deadline: float) -> None:
        self.dispatch, self.code, self.limit, self.deadline = dispatch, code, limit, deadline
        self.total, self.steps = prod(code.grid), 0
        self.workgroups: list[int] = []
        self.buffers: list[Buffer] = []

    @property
    def is_whole(self) -> bool:
        return len(self.workgroups) == self.total

    def scope(self) -> str:
        if self.is_whole:
            return "whole"
        return f"workgroups {', '.join(map(str, self.workgroups))} of {self.total}"

    def execute(self) -> None:
        if not self.code.grid:
            raise NotRun("its grid is not static")
        program = assembly.parse(self.code.assembly, self.dispatch.name)
        interface = self.dispatch.interface
        self.buffers = interface.buffers(
            sum(each.kind == "global_buffer" for each in program.arguments)
        )
        threads = self.total * max(prod(program.workgroup_size), program.lanes)
        size = sum(prod(each.window.sizes) for each in interface.outputs)
        is_tiny = threads <= _FEW_THREADS and size <= _SMALL[-1][0]
        self._launch(program, list(range(self.total)) if is_tiny else sample(self.code))
        steps = self.steps * -(-self.total // launch.at_once(program))
        if not self.is_whole and any(size <= most and steps <= work for most, work in _SMALL):
            self._launch(program, sorted(set(range(self.total)) - set(self.workgroups)))

    def _launch(self, program: assembly.Program, workgroups: list[int]) -> None:
        self.workgroups += workgroups
        count = sum(each.kind == "by_value" for each in program.arguments)
        constants = self.dispatch.interface.constants + [0] * count
        self.steps += launch.run(
            program, self.buffers, constants, self.code.grid, workgroups, self.limit, self.deadline
        )

    def check(self) -> None:
        pairs = list(zip(self.dispatch.interface.outputs, self.dispatch.formulas, strict=True))
        for binding, buffer in enumerate(self.buffers):
            here = [pair for pair in pairs if pair[0].tensor.binding == binding]
            stored = compare.stored(buffer, [output for output, _ in here])
            for (output, formula), found in zip(here, stored, strict=True):
                compare.require_right(
                    found, output, formula, self.dispatch.tolerance, self.is_whole
                )
                if self.is_whole:
                    compare.require_whole(found, output)
                else:
                    compare.require_tiles(found, output, self.workgroups, self.total)
