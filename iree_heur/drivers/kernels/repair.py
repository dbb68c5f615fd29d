"""Looks for a config whose kernel is healthy, by compiling."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item, heuristics
from iree_heur.model.lowering import Lowering
from iree_heur.policy.policy import Policy
from iree_heur.toolchain.kernels import Kernel

MAX_ATTEMPTS = 24


class Repair(NamedTuple):
    first: Kernel  # with the policy's config
    kernel: Kernel  # with the replacement, if there is one
    replacement: Lowering | None = None
    attempts: int = 0

    def describe(self) -> str:
        if self.replacement:
            outcome = f"candidate {self.attempts} is healthy, {self.replacement.describe()}"
        elif self.attempts:
            outcome = f"none of {self.attempts} other candidates is healthy"
        else:
            outcome = "the policy has no other candidate for it"
        return f"{self.first.finding()}; {outcome}"


def repaired(
    items: Sequence[Item], policy: Policy, builder: Builder, run: Collection[int] | None = None
) -> list[Repair]:
    """`run` has the positions of the items to run on the CPU. Every replacement then runs too."""
    bound = heuristics(items, policy)
    decisions = [item.decide(bound[item.machine]) for item in items]
    requests = [(item, each.config) for item, each in zip(items, decisions, strict=True)]
    ran = (
        dict(zip(run, builder.kernels([requests[at] for at in run], run=True), strict=True))
        if run
        else {}
    )
    rest = iter(builder.kernels([each for at, each in enumerate(requests) if at not in ran]))
    kernels = [ran.get(at) or next(rest) for at in range(len(items))]
    repairs = [Repair(kernel, kernel) for kernel in kernels]
    waiting = {
        at: islice(bound[items[at].machine].fallbacks(decisions[at]), MAX_ATTEMPTS)
        for at, kernel in enumerate(kernels)
        if not kernel.is_healthy
    }
    while trials := {at: config for at, more in waiting.items() if (config := next(more, None))}:
        results = builder.kernels(
            [(items[at], config) for at, config in trials.items()], run is not None
        )
        for (at, config), kernel in zip(trials.items(), results, strict=True):
            repairs[at] = repairs[at]._replace(attempts=repairs[at].attempts + 1)
            if kernel.is_healthy:
                repairs[at] = repairs[at]._replace(kernel=kernel, replacement=config)
                del waiting[at]
    return repairs
