"""Compiles configs of one problem in parallel, then checks and times them one at a time."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.job import Forced, Job
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item
from iree_heur.lab.inputs.contraction import Contraction
from iree_heur.lab.inputs.typed import contraction_of
from iree_heur.model.lowering import Lowering
from iree_heur.model.problem import bit_width
from iree_heur.policy.policy import built_in
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flags, kernels, trials
from iree_heur.toolchain.trials import Measurement, Module

_REPEAT = "iree-hal-benchmark-dispatch-repeat-count"
FOR_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
# A call should take about 4 ms, to dwarf its launch. These rough rates only set its length.
_CALL_SECONDS, _OPERATIONS_A_SECOND, _BYTES_A_SECOND, _LEAST_SECONDS = 4e-3, 1e14, 1e12, 8e-6


def is_cpu(device: str) -> bool:
    return device.startswith("local")


class Stopwatch(NamedTuple):
    builder: Builder
    device: str
    warm_ups: int
    repeats: int

    def time(self, item: Item, configs: Sequence[Lowering | None]) -> list[Measurement]:
        """None leaves the choice to stock."""
        from iree_heur.lab.timing import reference

        try:
            if (contraction := contraction_of(item)) is None:
                raise HeurError(item.reason or "only matmuls and convolutions can be timed")
            trial = reference.trial(contraction)._replace(
                warm_ups=self.warm_ups, repeats=self.repeats
            )
        except HeurError as error:
            return [Measurement("skipped", detail=str(error))] * len(configs)
        timeout, line = self.builder.timeout, item.machine.line._replace(inputs=("-",))
        job = Job(
            "compile",
            line,
            built_in("upstream"),
            (),
            stdin=contraction.function(in_place=trial.takes_storage).encode(),
        )
        runs = 2 if is_cpu(self.device) else _runs(contraction)
        tasks = {
            number: (_module, _forcing(job, item, config), runs, contraction.accumulates, timeout)
            for number, config in enumerate(configs)
        }
        built = dict(self.builder.run("compiling", tasks))
        modules = {number: each for number, each in built.items() if isinstance(each, Module)}
        if is_cpu(self.device) and modules:  # a stand-in: the CPU cannot run a GPU's config
            on_cpu = job._replace(line=flags.parse([*FOR_CPU, "-"], "iree-compile"))
            twin = _module(on_cpu, runs, contraction.accumulates, timeout)
            built |= dict.fromkeys(modules, twin)
            modules = dict.fromkeys(modules, twin) if isinstance(twin, Module) else {}
        results = built | trials.measure(self.device, trial, modules, timeout)
        return [results[number] for number in range(len(configs))]


def operations(contraction: Contraction) -> int:
    return 2 * prod(contraction.bounds)


def _runs(contraction: Contraction) -> int:
    moved = sum(
        prod(contraction.shape(at)) * bit_width(each) // 8
        for at, each in enumerate(contraction.elements)
    )
    seconds = max(
        operations(contraction) / _OPERATIONS_A_SECOND, moved / _BYTES_A_SECOND, _LEAST_SECONDS
    )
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
