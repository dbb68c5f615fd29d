"""A program under a policy: its host code, and each of its kernels ready for the emulator."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.job import Extracted, Job
from iree_heur.drivers.host.commands import Launch
from iree_heur.drivers.host.program import HostProgram
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.inspection import verified
from iree_heur.drivers.kernels.items import Machine, of_extracted
from iree_heur.drivers.numbers import launching
from iree_heur.emulator import assembly
from iree_heur.emulator.errors import NotRun
from iree_heur.ir import standalone
from iree_heur.model.problem import Sizes
from iree_heur.policy.policy import Policy
from iree_heur.support import cleanup
from iree_heur.support.errors import HeurError
from iree_heur.toolchain.child_process import Finished
from iree_heur.toolchain.kernels import Code, failure


class Kernel(NamedTuple):
    program: assembly.Program
    code: Code


class CompiledProgram:
    """Making one forms the program's dispatches. `build` then compiles those that are launched."""

    def __init__(self, path: str, machine: Machine, policy: Policy, data_tile: bool) -> None:
        self.machine, self._policy = machine, policy
        self.kernels: dict[str, Kernel] = {}
        self._grids: dict[tuple[str, Sizes], Sizes] = {}
        line = machine.line._replace(inputs=(path,))
        self._job = Job("extract", line, policy, (machine.name,), data_tile=data_tile)
        self._form()

    def _form(self) -> None:
        (path,) = self._job.line.inputs
        with cleanup.scratch_directory() as directory:
            host_file = directory / "host.mlir"
            (formed,) = launch.extract([path], self._job._replace(host_file=str(host_file)))
            if isinstance(formed, Finished):
                raise HeurError(f"the compiler {formed.failure()}\n{_errors(formed)}")
            self._module = standalone.parse(host_file.read_bytes(), path)
        self.host = HostProgram(self._module.operation)
        self.dispatches: dict[str, Extracted] = {dispatch.name: dispatch for dispatch in formed}

    def verify(self, builder: Builder) -> None:
        """Makes it the program that `compile` builds. That may change its `host`."""
        result = verified(self._job, self._policy, builder, run=False, keeps_users_choices=True)
        self._job = result.job
        if _programs(result.dispatches) != _programs(self.dispatches.values()):
            self._form()
        for dispatch, config in zip(result.dispatches, result.configs, strict=True):
            faults = dispatch.faults if config == dispatch.config else ()
            self.dispatches[dispatch.name] = dispatch._replace(config=config, faults=faults)

    def build(self, names: Iterable[str], builder: Builder) -> list[str]:
        """Gives a finding for each kernel that does not compile. Raises NotRun."""
        dispatches = []
        for name in dict.fromkeys(names):
            if name not in self.dispatches:
                raise NotRun(f"{name} is no kernel that IREE generates for {self.machine.name}")
            dispatches.append(self.dispatches[name])
        requests = [(of_extracted(entry, self.machine), entry.config) for entry in dispatches]
        findings = []
        for dispatch, (kernel, code) in zip(dispatches, builder.build(requests), strict=True):
            if code is None:
                findings.append(f"{dispatch.name} does not compile: {kernel.finding()}")
            else:
                self.load(dispatch.name, code)
        return findings

    def load(self, name: str, code: Code) -> None:
        self.kernels[name] = Kernel(assembly.parse(code.assembly, name), code)

    def grid(self, launch: Launch) -> Sizes:
        key = launch.name, launch.workload
        if key not in self._grids:
            self._grids[key] = launching.grid(self.kernels[launch.name].code, launch.workload)
        return self._grids[key]


def _programs(dispatches: Iterable[Extracted]) -> list[str]:
    return [dispatch.executable for dispatch in dispatches]


def _errors(finished: Finished) -> str:
    """Its log also prints whole functions, which bury the cause."""
    lines = re.findall(r"^.*\b(?:error|ERROR): .{0,300}", finished.log, re.MULTILINE)
    return "\n".join(lines[:10]) or failure(finished.status, finished.log, 0).detail
