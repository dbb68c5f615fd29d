"""Compiles configs of one problem in parallel, then checks and times them one at a time."""

from collections.abc import Sequence
from math import inf, prod
from typing import NamedTuple

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.job import Forced, Job
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item
from iree_heur.lab.inputs.contraction import Contraction
from iree_heur.lab.inputs.typed import contraction_of
from iree_heur.lab.timing.score import CPU_WARNING
from iree_heur.lab.timing.table import COLD
from iree_heur.model.lowering import Lowering
from iree_heur.model.problem import bit_width, ceil_div
from iree_heur.policy.policy import built_in
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flags, kernels, trials
from iree_heur.toolchain.devices import is_cpu
from iree_heur.toolchain.trials import Measurement, Module, Trial

_REPEAT = "iree-hal-benchmark-dispatch-repeat-count"
FOR_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
# A call should take about 4 ms, to dwarf its launch. These rough rates only set its length.
_CALL_SECONDS, _OPERATIONS_A_SECOND, _BYTES_A_SECOND, _LEAST_SECONDS = 4e-3, 1e14, 1e12, 8e-6
_COLD_BYTES, _MOST_COPIES = 2**29, 256  # twice the largest cache of any target
OUT_OF_TIME = Measurement("skipped", detail="the budget ended")


class Stopwatch(NamedTuple):
    builder: Builder
    device: str
    warm_ups: int
    repeats: int
    cold: bool = False  # the operands are not in a cache when a call starts
    doubt: str = ""  # about whether the device is the target

    @property
    def label(self) -> str:
        """The device, for a table."""
        return self.device + COLD if self.cold else self.device

    @property
    def notes(self) -> list[str]:
        return [CPU_WARNING] if is_cpu(self.device) else [self.doubt]

    def time(
        self, item: Item, configs: Sequence[Lowering | None], deadline: float = inf
    ) -> list[Measurement]:
        """None leaves the choice to stock. After a failure past the deadline, all are skipped."""
        try:
            contraction, trial = self._trial(item)
        except HeurError as error:
            return [Measurement("skipped", detail=str(error))] * len(configs)
        timeout, line = self.builder.timeout, item.machine.line._replace(inputs=("-",))
        program = contraction.function(in_place=trial.takes_storage).encode()
        job = Job("compile", line, built_in("upstream"), (), stdin=program)
        runs = 1 if self.cold else 2 if is_cpu(self.device) else _runs(contraction)
        tasks = {
            number: (_module, _forcing(job, item, config), runs, contraction.accumulates, timeout)
            for number, config in enumerate(configs)
        }
        built = dict(self.builder.run("compiling", tasks))
        modules = {number: each for number, each in built.items() if isinstance(each, Module)}
        results = {number: each for number, each in built.items() if number not in modules}
        if is_cpu(self.device) and modules:  # a stand-in: the CPU cannot run a GPU's config
            on_cpu = job._replace(line=flags.parse([*FOR_CPU, "-"], "iree-compile"))
            twin = _module(on_cpu, runs, contraction.accumulates, timeout)
            if isinstance(twin, Measurement):
                return [results.get(number, twin) for number in range(len(configs))]
            modules = dict.fromkeys(modules, twin)
        results |= trials.measure(self.device, trial, modules, timeout, deadline)
        return [results.get(number, OUT_OF_TIME) for number in range(len(configs))]

    def _trial(self, item: Item) -> tuple[Contraction, Trial]:
        from iree_heur.lab.timing import reference

        if (contraction := contraction_of(item)) is None:
            raise HeurError(item.reason or "only matmuls and convolutions can be timed")
        copies = ceil_div(_COLD_BYTES, _bytes(contraction)) if self.cold else 1
        trial = reference.trial(contraction, item.machine.target)._replace(
            warm_ups=self.warm_ups, repeats=self.repeats, copies=min(copies, _MOST_COPIES)
        )
        return contraction, trial


def operations(contraction: Contraction) -> int:
    return 2 * prod(contraction.bounds)


def _bytes(contraction: Contraction) -> int:
    sizes = (
        prod(contraction.shape(at)) * bit_width(e) for at, e in enumerate(contraction.elements)
    )
    return ceil_div(sum(sizes), 8)


def _runs(contraction: Contraction) -> int:
    computing = operations(contraction) / _OPERATIONS_A_SECOND
    seconds = max(computing, _bytes(contraction) / _BYTES_A_SECOND, _LEAST_SECONDS)
    return max(round(_CALL_SECONDS / seconds), 1)


def _forcing(job: Job, item: Item, config: Lowering | None) -> Job:
    if config is None or item.dispatch is None:
        return job
    return job._replace(forced=(Forced("", item.dispatch.key, item.machine.target.arch, config),))


def _module(job: Job, runs: int, accumulates: bool, timeout: float) -> Module | Measurement:
    binaries = []
    for count in dict.fromkeys((runs, 1) if accumulates else (runs,)):
        with launch.worker(
            job._replace(line=job.line.with_flag(_REPEAT, str(count))), timeout
        ) as done:
            if done.status != 0:
                failure = kernels.failure(done.status, done.log, timeout)
                return Measurement(failure.status, detail=failure.detail)
            if any(each.config not in [d.config for d in done.said[0]] for each in job.forced):
                return Measurement(
                    "failed", detail="the compiler formed another dispatch than expected"
                )
            binaries.append((done.directory / "output").read_bytes())
    return Module(binaries[0], runs, *binaries[1:])
