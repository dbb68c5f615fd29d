"""Estimates `tuned` on dynamic and unaligned problems, beside aligned ones and beside stock.

python benchmarks/matrix_units.py [--count 300] [--seed 2410]

A problem's time is that of all its dispatches, with the copies that a rewrite adds. A dynamic one
is also judged at other sizes, each given as for --input. It counts as slower than stock where
`profile --baseline` would say so: by more than the estimate's error. Nothing is timed.
"""

import argparse
import random
from collections import defaultdict
from statistics import median

import population
from estimates import estimated

from iree_heur.drivers.kernels.items import Item
from iree_heur.policy.loading import load_policy
from iree_heur.support.errors import HeurError
from iree_heur_testing import ragged

TUNED, STOCK = load_policy("tuned"), population.UPSTREAM
LIMITS = {"matmul": 2, "attention": 3, "convolution": 3}
ERROR = 0.151  # the largest that profile.toml states
SIZES = (1, 16, 128, 2048)


def times(shapes, machine, policy, builder):
    """None for one that has no estimate."""
    sources = [(Item("", machine, None, shape=shape).as_source(), machine) for shape in shapes]
    results = list(estimated(sources, policy, builder))
    findings = {finding for result in results for finding in result.findings}
    return [result.model and result.model.estimated_us for result in results], findings


def sized(shape):
    """By size. One whose tensors would be too large for a kernel's 32-bit offsets is left out."""
    shapes = {}
    for size in SIZES if shape.dynamic else ():
        try:
            shapes[size] = ragged.at_size(shape, size).checked()
        except HeurError:
            continue
    return shapes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2410)
    parser.add_argument("--kinds", default="matmul,attention,matmul,attention,convolution")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    rng, kinds = random.Random(options.seed), options.kinds.split(",")
    ratios, speedups, unhealthy = defaultdict(list), defaultdict(list), 0
    with population.builder(timeout=10, jobs=options.jobs) as builder:
        for number in range(options.count):
            kind, machine = (
                kinds[number % len(kinds)],
                population.machine(rng.choice(population.TARGETS)),
            )
            shape = ragged.KINDS[kind](rng)
            others = sized(shape)
            shapes = [shape, ragged.aligned(shape), *others.values()]
            (own, aligned, *ours), findings = times(shapes, machine, TUNED, builder)
            stocks, _ = times(others.values(), machine, STOCK, builder)
            ratios[kind].append(own / aligned if own and aligned else float("inf"))
            line = f"#{number} {machine.name} {shape}: {ratios[kind][-1]:.2f}x the aligned time"
            for size, our_us, stock_us in zip(others, ours, stocks, strict=True):
                if stock_us:
                    speedups[size].append(stock_us / our_us if our_us else 0)
                    line += f"; {speedups[size][-1]:.2f}x stock's speed at {size}"
            unhealthy += bool(findings)
            print(line, *(f"  {finding}" for finding in findings), sep="\n", flush=True)
    for kind, own in ratios.items():
        within = sum(ratio <= LIMITS[kind] for ratio in own)
        print(f"{kind}: {within} of {len(own)} within {LIMITS[kind]}x; median {median(own):.2f}x")
    for size, own in speedups.items():
        slower, at_all = (sum(speedup * factor < 1 for speedup in own) for factor in (1 + ERROR, 1))
        print(
            f"At size {size}: {slower} of {len(own)} are slower than stock ({at_all} at all). "
            f"The speed is {median(own):.2f}x in the median, and {min(own):.2f}x at the least."
        )
    print(f"{unhealthy} problems have a finding under tuned, at some size.")


if __name__ == "__main__":
    main()
