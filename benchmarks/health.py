"""Stock against `tuned`, and the register estimate, on problems that calibration never saw.

python benchmarks/health.py [--count 1000] [--seed 5000]
"""

import argparse
import random
from collections import Counter
from statistics import mean, median

import population

from iree_heur.drivers.kernels.repair import repaired
from iree_heur.heuristics.occupancy import occupancy
from iree_heur.heuristics.tile_and_fuse import cost, registers
from iree_heur.policy.loading import load_policy
from iree_heur.toolchain import native

TUNED = load_policy("tuned")
TIMEOUT = 15


def outcome(kernel):
    if kernel.status != "ok":
        return kernel.status
    return "spills" if kernel.spills else "scratch" if kernel.scratch else "healthy"


def summary(label, decisions, kernels):
    waves = [
        occupancy(each.case.target, each.case.rules.register_file, k.threads, k.vgprs, k.lds)
        for each, k in zip(decisions, kernels, strict=True)
        if k.status == "ok"
    ]
    seconds = [kernel.seconds for kernel in kernels]
    unhealthy = sum(
        not (k.is_healthy and d.config) for d, k in zip(decisions, kernels, strict=True)
    )
    print(
        f"{label}: {unhealthy} unhealthy, {dict(Counter(map(outcome, kernels)))}; mean occupancy "
        f"{mean(waves):.2f}; compile median {median(seconds):.2f} s, total {sum(seconds):.0f} s"
    )


def flags(label, decisions, kernels):
    counts = Counter(
        (kernel.spills > 0, registers.estimate(each.case, each.plan).spills)
        for each, kernel in zip(decisions, kernels, strict=True)
        if kernel.status == "ok"
    )
    for spills, kind in ((True, "spill"), (False, "do not")):
        flagged, total = counts[spills, True], counts[spills, True] + counts[spills, False]
        print(
            f"estimate, {label}: flags {flagged} of {total} that {kind} "
            f"({flagged / max(total, 1):.1%})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=5000)
    parser.add_argument("--bold", type=int, default=400, help="of them, also under bold seeds")
    options = parser.parse_args()
    items, rng = population.problems(options.seed, options.count), random.Random(options.seed)
    stock, tuned = (
        [item.decide(population.heuristic(item.machine, policy)) for item in items]
        for policy in (population.UPSTREAM, TUNED)
    )
    bold = [
        (i, each) for i in items[: options.bold] if (each := population.with_bold_seeds(i, rng))
    ]
    with population.builder(TIMEOUT) as builder:
        # Stock's own config gives stock's own kernel, except where choosing it kills stock.
        before = builder.kernels(
            [
                (i, None if any(each.kind == "crashes" for each in d.faults()) else d.config)
                for i, d in zip(items, stock, strict=True)
            ]
        )
        repairs = repaired(items, TUNED, builder)
        daring = builder.kernels([(item, each.config) for item, each in bold])
    print(f"IREE {native.compiler_version()}, {len(items)} problems, {TIMEOUT} s for each")
    summary("stock", stock, before)
    summary("tuned", tuned, [each.first for each in repairs])
    summary("tuned --verify", tuned, [each.kernel for each in repairs])
    for item, each in zip(items, repairs, strict=True):
        if not each.first.is_healthy:
            print(f"  {item.machine.name} {item.describe()}: {each.describe()}")
    kept = [
        old.config == new.config
        for old, new, kernel in zip(stock, tuned, before, strict=True)
        if kernel.is_healthy and cost.workgroups(old.case, old.plan) >= cost.compute_units(old.case)
    ]
    print(
        f"tuned keeps {sum(kept)} of {len(kept)} healthy configs that fill the chip "
        f"({mean(kept):.1%})"
    )
    print(
        "mends:",
        dict(
            Counter(e.columns["mends"] for d in tuned for e in d.trace.events if e.label == "mend")
        ),
    )
    flags("stock's configs", stock, before)
    flags("bold seeds", [each for _, each in bold], daring)


if __name__ == "__main__":
    main()
