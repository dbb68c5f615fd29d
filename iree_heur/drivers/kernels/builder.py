"""Compiles many kernels at once, and never the same one twice."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.arguments import TOOL_FLAGS
from iree_heur.drivers.compile.job import Extracted, Job
from iree_heur.drivers.kernels import cache, pool
from iree_heur.drivers.kernels.items import Item, Machine
from iree_heur.ir import standalone
from iree_heur.model.lowering import Lowering
from iree_heur.model.target import Target
from iree_heur.policy.policy import built_in
from iree_heur.support import cleanup
from iree_heur.toolchain import kernels, ptxas
from iree_heur.toolchain.kernels import Kernel, Verdict

T = TypeVar("T")
Request = tuple[Item, Lowering | None]  # None leaves the choice to stock
DEFAULT_TIMEOUT = 20.0  # seconds of CPU time for one kernel; a healthy one takes about one
_FORMING_SECONDS = 600  # a whole model takes longer than any one kernel
_NO_PROGRAM = "a dispatch's function with no executable for this target around it"
_BATCH = 8  # programs for one worker, whose start costs as much as two of them


class _Unit(NamedTuple):
    """What one run of the compiler gets."""

    executable: str
    name: str
    config: Lowering | None
    arguments: list[str]
    timeout: float
    run_on: Target | None  # if the kernel is also to be run
    assembler: ptxas.Assembler | None

    def build(self) -> Kernel:
        text = self.executable
        if self.config:
            text = standalone.configured(text, self.name, self.config)
        if self.run_on is None or self.run_on.is_nvidia:
            return kernels.build(text, self.name, self.arguments, self.timeout, self.assembler)
        from iree_heur.drivers.numbers import verdict

        kernel, code = kernels.build_code(text, self.name, self.arguments, self.timeout)
        if code is None:
            return kernel
        found = verdict.of_executable(self.executable, self.name, self.run_on, code, self.timeout)
        return kernel._replace(verdict=found)


def _extract(programs: list[bytes], job: Job, timeout: float) -> list[list[Extracted] | Kernel]:
    with cleanup.scratch_directory() as directory:
        paths = [Path(directory, f"{number}.mlir") for number in range(len(programs))]
        for path, program in zip(paths, programs, strict=True):
            path.write_bytes(program)
        found = launch.extract(list(map(str, paths)), job, timeout)
    return [
        each if isinstance(each, list) else kernels.failure(each.status, each.log, timeout)
        for each in found
    ]


def _extraction(on: Machine) -> Job:
    if on.tiling:
        return Job("extract", on.line, on.tiling, (on.name,), data_tile=True)
    return Job("extract", on.line, built_in("upstream"), ())


class Builder:
    def __init__(
        self, store: cache.Store, executor: Executor, timeout: float, progress: bool
    ) -> None:
        self.store, self.executor, self.timeout, self.progress = store, executor, timeout, progress
        self.compiled = self.reused = 0

    def kernels(self, requests: Sequence[Request], run: bool = False) -> list[Kernel]:
        """With `run`, each also runs on the CPU and has a verdict."""
        built = iter(self._built([each for each in requests if _has_program(each[0])], run))
        unbuilt = Kernel("not compiled", _NO_PROGRAM)
        found = [
            (next(built) if _has_program(item) else item.failure or unbuilt, item)
            for item, _ in requests
        ]
        return [_judged(kernel, item) if run else kernel for kernel, item in found]

    def _built(self, requests: Sequence[Request], run: bool) -> list[Kernel]:
        plain = [self._key(*request) for request in requests]
        keys = [cache.key("run", key, _judges()) for key in plain] if run else plain
        done = {key: kernel for key in keys if (kernel := self.store.get(key))}
        self.reused += len(done)
        missing = {key: each for key, each in zip(keys, requests, strict=True) if key not in done}
        self.compiled += len(missing)
        units = {}
        dispatches = self.dispatches([item for item, _ in missing.values()])
        for (key, (item, config)), dispatch in zip(missing.items(), dispatches, strict=True):
            if isinstance(dispatch, Kernel):
                done[key] = self.store[key] = dispatch
            else:
                units[key] = self._unit(item, dispatch, config, run)
        tasks = {key: (unit.build,) for key, unit in units.items()}
        plain_keys = dict(zip(keys, plain, strict=True))
        for key, kernel in self.run("compiling", tasks):
            done[key] = self.store[key] = kernel
            if kernel.status == "timeout":
                tqdm.write(f"iree-heur: {_named(*missing[key])}: {kernel.detail}", sys.stderr)
            if run and kernel.status == "ok":
                self.store[plain_keys[key]] = kernel._replace(verdict=None)
        return [done[key] for key in keys]

    def dispatches(self, items: Sequence[Item]) -> list[Extracted | Kernel]:
        """Each item as an executable, or how the compiler failed to make one."""
        shapes = [(_program(item).encode(), item.machine) for item in items if not item.executable]
        formed = map(_main_dispatch, self.programs(shapes))
        return [
            Extracted(item.name, item.dispatch, executable=item.executable)
            if item.executable
            else next(formed)
            for item in items
        ]

    def programs(self, programs: Sequence[tuple[bytes, Machine]]) -> list[list[Extracted] | Kernel]:
        """The dispatches of each program, or how the compiler failed to form them."""
        keys = [
            cache.key("dispatches", sha256(text).digest(), *self._how(on), cache.readers())
            for text, on in programs
        ]
        found = {key: each for key in keys if (each := self.store.get(key)) is not None}
        waiting: dict[Machine, dict[str, bytes]] = defaultdict(dict)
        for key, (text, on) in zip(keys, programs, strict=True):
            if key not in found:
                waiting[on][key] = text
        timeout = max(self.timeout, _FORMING_SECONDS)
        tasks = {
            batch: (_extract, [texts[key] for key in batch], _extraction(on), timeout)
            for on, texts in waiting.items()
            for batch in _batches(list(texts))
        }
        for batch, results in self.run("forming dispatches", tasks):
            for key, result in zip(batch, results, strict=True):
                found[key] = result
                if isinstance(result, list):
                    self.store[key] = result
        return [found[key] for key in keys]

    def _unit(self, item: Item, dispatch: Extracted, config: Lowering | None, run: bool) -> _Unit:
        line = item.machine.line.without(*TOOL_FLAGS)
        return _Unit(
            executable=dispatch.executable,
            name=dispatch.name,
            config=config,
            arguments=[flag for flag in line.spelled() if "-dump-" not in flag],
            timeout=self.timeout,
            run_on=item.machine.target if run else None,
            assembler=_assembler(item.machine),
        )

    def _key(self, item: Item, config: Lowering | None) -> str:
        attributes = config and (
            config.lowering_config(),
            config.translation_info(),
            config.other_attributes(),
        )
        name = "" if item.shape else item.name
        how = (*self._how(item.machine), _assembler(item.machine))
        return cache.key("kernel", _program(item), *how, name, attributes)

    def _how(self, on: Machine) -> tuple[list[object], object]:
        """All but the program that a dispatch depends on."""
        flags = self.store.of_flags(on.line)
        if on.tiling is None:
            return flags, False
        target, rules, *_ = on.heuristic(on.tiling).setting
        return flags, (rules.data_tiling, rules.intrinsics.exclude, target.chip, cache.readers())

    def run(self, label: str, tasks: dict[T, tuple[Any, ...]]) -> Iterator[tuple[T, Any]]:
        """Each task is a function and its arguments. Results come as they are ready."""
        futures = {self.executor.submit(*task): key for key, task in tasks.items()}
        quiet = not (self.progress and futures)
        finished = tqdm(as_completed(futures), label, len(futures), leave=False, disable=quiet)
        return ((futures[future], future.result()) for future in finished)


@contextmanager
def default_builder(timeout: float | None = None) -> Iterator[Builder]:
    """For work that has no command line to say how to compile."""
    with pool.executor() as executor, cache.open_cache() as store:
        yield Builder(store, executor, timeout or DEFAULT_TIMEOUT, progress=sys.stderr.isatty())


def _named(item: Item, config: Lowering | None) -> str:
    chosen = config.describe() if config else "stock's config"
    return f"{item.name or item.describe()} on {item.machine.name}, with {chosen}"


def _assembler(on: Machine) -> ptxas.Assembler | None:
    return ptxas.assembler(on.name, on.target.arch) if on.target.is_nvidia else None


def _judges() -> str:
    from iree_heur.drivers.numbers import verdict

    return verdict.fingerprint()


def _judged(kernel: Kernel, item: Item) -> Kernel:
    if kernel.verdict:
        return kernel
    if kernel.status == "ok" and item.machine.target.is_nvidia:
        reason = "the emulator runs only AMD's kernels"
    elif kernel.status in ("ok", "not compiled"):
        reason = kernel.detail
    else:
        reason = "it does not compile"
    return kernel._replace(verdict=Verdict(None, reason))


def _has_program(item: Item) -> bool:
    return bool(item.shape or item.executable)


def _program(item: Item) -> str:
    return item.executable or (item.shape.program(item.machine.target) if item.shape else "")


def _batches(keys: list[str]) -> Iterable[tuple[str, ...]]:
    return (tuple(keys[start : start + _BATCH]) for start in range(0, len(keys), _BATCH))


def _main_dispatch(found: list[Extracted] | Kernel) -> Extracted | Kernel:
    if isinstance(found, Kernel):
        return found
    if not found:
        return Kernel("not compiled", "it needs no dispatch, so it has no kernel")
    return next((each for each in found if each.dispatch and each.dispatch.problem), found[-1])
