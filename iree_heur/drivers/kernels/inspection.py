"""Compiles a program's kernels one by one, to replace unhealthy configs or to name a fatal one."""

from typing import NamedTuple

from iree_heur.drivers.compile import launch
from iree_heur.drivers.compile.job import Extracted, Forced, Job
from iree_heur.drivers.kernels.builder import default_builder
from iree_heur.drivers.kernels.items import Item, Machine, of_extracted
from iree_heur.drivers.kernels.repair import Repair, repaired
from iree_heur.policy.policy import Policy
from iree_heur.support.errors import HeurError
from iree_heur.toolchain.child_process import Finished
from iree_heur.toolchain.kernels import Kernel, tally, unread


class Verified(NamedTuple):
    job: Job  # with a healthy config forced on each unhealthy kernel that has one
    notes: tuple[str, ...]
    unhealthy: dict[str, Kernel]  # those that have none, by name


def _items(job: Job) -> list[tuple[Item, Extracted]]:
    (found,) = launch.extract(job.line.inputs, job)
    if isinstance(found, Finished):
        raise HeurError(f"the compiler {found.failure()}\n{found.log}".strip())
    return [
        (of_extracted(each, Machine(each.target.name, each.target, job.line)), each)
        for each in found
        if each.target
    ]


def verified(job: Job, policy: Policy, run: bool, timeout: float | None) -> Verified:
    if job.line.switch("split-input-file"):
        raise HeurError("--verify takes one program, not --split-input-file")
    found = _items(job)
    items = [item for item, _ in found]
    changed = [at for at, (_, each) in enumerate(found) if each.changed]
    with default_builder(timeout) as builder:
        repairs = repaired(items, policy, builder, changed if run else None)
    forced, notes, unhealthy = [], [], {}
    for item, repair in zip(items, repairs, strict=True):
        if not repair.first.is_healthy:
            notes.append(f"{item.name} ({item.describe() or item.reason}): {repair.describe()}")
        if not repair.kernel.is_healthy:
            unhealthy[item.name] = repair.kernel
        if repair.replacement and item.dispatch:
            forced.append(
                Forced(item.name, item.dispatch.key, item.machine.target.arch, repair.replacement)
            )
    left = sum(not each.kernel.is_healthy for each in repairs)
    total = f"verified {len(items)} kernels: {len(forced)} replaced, {left} still unhealthy"
    notes.append("; ".join([total, *unread(each.kernel for each in repairs)]))
    if run:
        notes += _runs(items, repairs)
    return Verified(job._replace(forced=tuple(forced)), tuple(notes), unhealthy)


def _runs(items: list[Item], repairs: list[Repair]) -> list[str]:
    pairs = zip(items, repairs, strict=True)
    ran = [(item.name, each.kernel.verdict) for item, each in pairs if each.kernel.verdict]
    notes = [f"{name}: {each.describe()}" for name, each in ran if each.numbers is None]
    return [*notes, f"of {len(ran)} changed kernels, {tally(each for _, each in ran)}"]


def culprits(job: Job, policy: Policy, said: list[Extracted]) -> list[str]:
    """A few lines on each dispatch that does not compile with the config that it was given."""
    taken = {each.name for each in said if each.config}
    suspects = [(item, each) for item, each in _items(job) if each.name in taken and each.config]
    with default_builder() as builder:
        kernels = builder.kernels([(item, each.config) for item, each in suspects])
    return [
        f"  dispatch {item.name} ({item.describe()}, {item.machine.name}): {kernel.finding()}\n"
        f"  policy {policy.name} chose{'' if each.changed else ', as stock does,'} "
        f"{each.config.lowering_config()}\n"
        "  --verify tries other configs"
        for (item, each), kernel in zip(suspects, kernels, strict=True)
        if each.config and kernel.status != "ok"
    ]
