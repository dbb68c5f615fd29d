"""One run of a whole program, from its file to its results and what is wrong with them."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from time import thread_time
from typing import IO, NamedTuple, NoReturn

import numpy as np
import psutil
from tqdm import tqdm

from iree_heur.drivers.host import arguments as spelled_arguments
from iree_heur.drivers.host.call import Call
from iree_heur.drivers.host.commands import CannotFollow, Command, DependsOnData, Launch
from iree_heur.drivers.host.stream_ops import View
from iree_heur.drivers.host.tracing import Recorder
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Machine
from iree_heur.drivers.run import blame, comparison, inputs, values
from iree_heur.drivers.run.compiled import CompiledProgram
from iree_heur.drivers.run.device import EmulatedDevice
from iree_heur.drivers.run.estimate import estimate, peak_bytes
from iree_heur.drivers.run.memory import NAN_BYTE, Data
from iree_heur.drivers.run.parameters import Parameters
from iree_heur.drivers.run.reference import Unchanged
from iree_heur.drivers.run.values import Value
from iree_heur.emulator.errors import Fault, NotRun
from iree_heur.policy.policy import Policy

TIME_LIMIT = 1800.0  # seconds of CPU time
_SMALL_SIZE = 16  # of a dynamic dimension that nobody gives
_LOG_SECONDS = 30  # between two lines of progress
_OVERRUN = 3  # the estimate may be this far too low, so a run is stopped only then


class Request(NamedTuple):
    path: str
    machine: Machine
    policy: Policy
    function: str | None = None
    inputs: Sequence[str] = ()  # as for --input
    parameters: Sequence[str] = ()  # as for --parameters
    seed: int = 0
    compare: bool = False
    tolerance: float | None = None  # in place of the share that the program's types suggest
    data_tile: bool = False
    time_limit: float = TIME_LIMIT


@dataclass
class Outcome:
    results: list[Value] | None = None  # None if the program did not run to its end
    findings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # what was asked for and not done, and why
    notes: list[str] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)  # what the results were found to match
    launches: int = 0
    estimated_seconds: float | None = None
    seconds: float = 0.0  # of the emulator's CPU time


class Run:
    """Making one finds every error in the request. `finish` then does the slow work."""

    def __init__(self, request: Request, builder: Builder, directory: Path) -> None:
        self.request, self.outcome = request, Outcome()
        self._builder, self._directory = builder, directory
        self._arguments = spelled_arguments.parse(tuple(request.inputs))
        self._parameters = Parameters(request.parameters)
        self.program = CompiledProgram(
            request.path, request.machine, request.policy, request.data_tile
        )
        self.call = Call(self.program.host, request.function, self._arguments)
        self._unchanged = Unchanged(request.path, request.machine.line, directory)
        self._given = inputs.given_values(self._arguments, self.call)
        self._weights: dict[Launch, float] = {}

    def finish(self) -> Outcome:
        try:
            if (data := self._prepare()) is not None:
                self._execute(data)
        except Fault as fault:
            self.outcome.findings.append(str(fault))
        except (NotRun, CannotFollow) as reason:
            self.outcome.unchecked.append(f"not run: {reason}")
        return self.outcome

    def _prepare(self) -> Data | None:
        """Compiles the kernels and gathers the data. None if a kernel cannot be launched."""
        request = self.request
        if request.policy.verifies_by_default:
            self.program.verify(self._builder)
            self.call = Call(self.program.host, request.function, self._arguments)
        commands, is_whole = self._planned_commands()
        _require_memory(peak_bytes(commands))
        launches = [command for command in commands if isinstance(command, Launch)]
        names = [launch.name for launch in launches] if is_whole else self.program.dispatches
        failures = self.program.build(names, self._builder)
        for name in dict.fromkeys(names):
            for fault in self.program.dispatches[name].faults:
                if fault.kind != "crashes":
                    kept = failures if fault.kind == "cannot_launch" else self.outcome.findings
                    kept.append(f"{name}: {fault.text}")
        self.outcome.findings += failures
        if failures:
            return None
        self._require_time(launches, is_whole)
        planned = commands if is_whole else None
        data, notes = inputs.gather(
            self.call, self._given, self._parameters, planned, self._unchanged, self.request.seed
        )
        self.outcome.notes += notes
        return data

    def _planned_commands(self) -> tuple[list[Command], bool]:
        """Up to where the host first needs tensor data, and whether that is all of them."""
        recorder = Recorder()
        try:
            self.call.choose_sizes(Recorder, _SMALL_SIZE)
            self.call.follow(recorder)
        except DependsOnData:
            return recorder.commands, False
        return recorder.commands, True

    def _require_time(self, launches: list[Launch], is_whole: bool) -> None:
        cost = estimate(self.program, launches)
        self._weights = cost.of_launch
        self.outcome.estimated_seconds = cost.seconds if is_whole else None
        if cost.seconds > self.request.time_limit:
            smaller = "smaller sizes with --input" if self.call.is_dynamic else "a smaller export"
            raise NotRun(
                f"the emulator would need an estimated {_duration(cost.seconds)}, "
                f"{cost.slowest_seconds / cost.seconds:.0%} of it in {cost.slowest}, and the limit "
                f"is {_duration(self.request.time_limit)}. Use {smaller}, or raise the limit with "
                f"--time-limit={2 * cost.seconds:.0f}, or sample each kernel's workgroups with "
                "`iree-heur check --run`"
            )

    def _execute(self, data: Data) -> None:
        outcome = self.outcome
        with ExitStack() as stack:
            journal = None
            if self.request.compare:
                journal = stack.enter_context((self._directory / "journal").open("w+b"))
            outcome.results = self._emulate(data, journal)
            if journal:
                self._compare(outcome.results, data, journal)
        if not (outcome.findings or outcome.matched) and any(map(_has_nan, outcome.results)):
            self._explain_nans(outcome.results, data)

    def _emulate(
        self, data: Data, journal: IO[bytes] | None = None, unwritten: int = NAN_BYTE
    ) -> list[Value]:
        start = thread_time()
        with _progress_bar(self.outcome.estimated_seconds) as bar:

            def progress(launch: Launch, workgroups: int) -> None:
                bar.set_postfix_str(f"launch {device.launch_count}, {launch.name}", refresh=False)
                bar.update(
                    self._weights.get(launch, 0) * workgroups / prod(self.program.grid(launch))
                )

            deadline = start + _OVERRUN * self.request.time_limit
            device = EmulatedDevice(self.program, data, progress, deadline, journal, unwritten)
            try:
                returned = self.call.follow(device)
            finally:
                self.outcome.launches = device.launch_count
                self.outcome.seconds += thread_time() - start
        return [
            Value(result.type, device.bytes_of(result.storage)[: result.type.bytes])
            if isinstance(result, View)
            else values.encoded(np.array(result), spelled_arguments.ValueType((), element))
            for result, element in zip(returned, self.call.result_elements(), strict=True)
        ]

    def _compare(self, results: list[Value], data: Data, journal: IO[bytes]) -> None:
        outcome, request = self.outcome, self.request
        tolerances = accumulated = self._unchanged.tolerances(self.call.function)
        if request.tolerance is None:
            accumulated = [tolerance.after(outcome.launches) for tolerance in tolerances]
        else:
            tolerances[:] = (
                tolerance._replace(share=request.tolerance) for tolerance in tolerances
            )
        pairs = zip(data.arguments, self.call.values, strict=True)
        arguments = [tensor or scalar for tensor, scalar in pairs]
        try:
            references = self._unchanged.results(
                self.call.function, arguments, data.parameters, results, request.time_limit
            )
        except NotRun as lack:
            outcome.unchecked.append(f"not compared: {lack}")
            return
        if differences := comparison.differences(results, references, tolerances):
            blamed = blame.first_wrong_launch(self.program, self.call, data, journal)
            if blamed.culprit or comparison.differences(results, references, accumulated):
                outcome.findings += [*differences, str(blamed)]
            elif blamed.skipped:
                outcome.unchecked.append(f"the results match only {max(accumulated)}; {blamed}")
            else:
                outcome.matched.append(f"llvm-cpu {max(accumulated)}, and each launch its own ops")
        elif not any(map(_has_number, references)):
            reason = "no result is finite, on llvm-cpu either" if results else "it has no result"
            outcome.unchecked.append(f"not compared: {reason}")
        else:
            has_floats = any(result.numbers().dtype.kind in "fc" for result in results)
            outcome.matched.append(f"llvm-cpu {max(tolerances) if has_floats else 'exactly'}")

    def _explain_nans(self, results: list[Value], data: Data) -> None:
        """A second run, on memory that starts as zeros, tells a leak from the program's own NaN."""
        again = self._emulate(data, unwritten=0)
        for position, (first, second) in enumerate(zip(results, again, strict=True)):
            if not _has_nan(first):
                continue
            leaked = np.isnan(first.numbers()) & ~np.isnan(second.numbers())
            if leaked.any():
                index = [int(number) for number in np.argwhere(leaked)[0]]
                self.outcome.findings.append(
                    f"result {position} depends on memory that nothing has written: element "
                    f"{index} is NaN ({np.count_nonzero(leaked):,} of {leaked.size:,} are)"
                )
            else:
                self.outcome.notes.append(f"result {position} holds NaNs; --compare judges them")


def _has_nan(value: Value) -> bool:
    return bool(np.isnan(value.numbers()).any())


def _has_number(value: Value) -> bool:
    numbers = value.numbers()
    return bool(np.isfinite(numbers).any()) or not numbers.size


def _require_memory(needed: int) -> None:
    available = psutil.virtual_memory().available
    if 2 * needed > available:  # the inputs and parameters are also kept outside the device
        raise NotRun(
            f"its buffers would take {needed / 2**30:,.1f} GiB and a run up to twice that, but "
            f"{available / 2**30:,.1f} GiB are free. Use smaller sizes, or sample each kernel's "
            "workgroups with `iree-heur check --run`, which needs no buffers"
        )


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.3g} s"


class _LogLines(tqdm):  # type: ignore[type-arg]
    """Progress for a log, where a bar cannot be redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


def _progress_bar(estimated_seconds: float | None) -> "tqdm[NoReturn]":
    """With no estimate, it shows the time and the launch."""
    timing = "{percentage:3.0f}% {elapsed}<{remaining}" if estimated_seconds else "{elapsed}"
    bar, pause = (tqdm, 0.2) if sys.stderr.isatty() else (_LogLines, _LOG_SECONDS)
    progress: tqdm[NoReturn] = bar(
        total=estimated_seconds and estimated_seconds * 1.001,  # sums of floats may overshoot
        bar_format=f"iree-heur: running {timing}{{postfix}}",
        leave=False,
        delay=pause,
        mininterval=pause,
        maxinterval=2 * pause,
        miniters=0,
    )
    return progress
