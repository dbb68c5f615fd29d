"""Compiles a whole program, or writes its spec, and finds the config to blame if that fails."""

import re
import sys
from typing import NamedTuple

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.arguments import spec_flag
from iree_heur.drivers.compile.job import Extracted, Job
from iree_heur.policy.policy import Policy
from iree_heur.support import files
from iree_heur.support.errors import HeurError
from iree_heur.toolchain.child_process import Finished


class Summary(NamedTuple):
    """Counts of GPU dispatches, and what `verify` found and did."""

    taken: int
    changed: int  # of those taken: stock's config is another
    left: int
    notes: tuple[str, ...] = ()


class Verification(NamedTuple):
    """The options of `--verify`."""

    run: bool = False
    strict: bool = False
    timeout: float | None = None  # seconds for one kernel


def run(job: Job, policy: Policy, verify: Verification | None = None) -> Summary:
    line, notes = job.line, tuple[str, ...]()
    if line.value("compile-mode", "std") == "hal-executable" and not policy.is_upstream:
        raise HeurError("--compile-mode=hal-executable selects where a policy cannot reach")
    if job.goal == "spec" and (theirs := line.value("iree-codegen-tuning-spec-path")):
        notes = (f"this spec leaves out what {theirs} configures; iree-compile takes only one",)
    output = line.value("o", "-")
    if job.goal == "spec" or line.value("compile-to", "end") == "end":  # IR may replace its source
        files.check_distinct(output, line.inputs)
    if verify:
        job, findings = _verified(job, policy, verify)
        notes += findings
    with launch.worker(job) as finished:
        dispatches = [each for said in finished.said for each in said]
        if finished.status:
            raise HeurError("\n".join([_failure(job, policy, finished, dispatches), *notes]))
        sys.stderr.write(finished.log)
        with (finished.directory / "output").open("rb") as source:
            files.copy(source, output)
    notes += tuple(
        f"warning: {each.name}: {fault.text}"
        for each in dispatches
        for fault in each.faults
        if fault.kind == "miscompiles"
    )
    if job.goal == "spec" and any(each.target and each.target.is_nvidia for each in dispatches):
        flag = spec_flag("FILE" if output == "-" else output, is_cuda=True)
        notes += (f"stock ignores --iree-codegen-tuning-spec-path for CUDA: give it {flag}",)
    taken = sum(each.config is not None for each in dispatches)
    return Summary(taken, sum(each.changed for each in dispatches), len(dispatches) - taken, notes)


def _verified(job: Job, policy: Policy, how: Verification) -> tuple[Job, tuple[str, ...]]:
    from iree_heur.drivers.kernels import inspection

    found = inspection.verified(job, policy, how.run, how.timeout)
    if how.strict and found.unhealthy:
        refusal = f"--strict writes nothing, as {', '.join(found.unhealthy)} stayed unhealthy"
        raise HeurError("\n".join([refusal, *found.notes]))
    for name, kernel in found.unhealthy.items():
        if kernel.status == "timeout" and job.goal == "compile":  # the notes may never be shown
            warning = f"compiling with no time limit, though {name} gave {kernel.detail}"
            print(f"iree-heur: {warning}; --strict stops here", file=sys.stderr)
    return found.job, found.notes


def _failure(job: Job, policy: Policy, finished: Finished, said: list[Extracted]) -> str:
    lines = [f"the compiler {finished.failure()}"]
    if any(each.config for each in said):
        from iree_heur.drivers.kernels import inspection

        lines += inspection.culprits(job, policy, said)
    # Its errors print whole executables, which bury the cause.
    log = re.findall(r"^.*\b(?:error|ERROR): .{0,300}", finished.log, re.MULTILINE)
    lines += log[:10] if len(lines) > 1 else [finished.log.strip()]
    return "\n".join(filter(None, lines))
