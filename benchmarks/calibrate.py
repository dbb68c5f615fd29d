"""Fits the register estimate to compiled kernels, and prints its tables for calibration.toml.

python benchmarks/calibrate.py    # needs SciPy
"""

import random
from collections import defaultdict

import numpy as np
import population
from scipy.optimize import minimize

from iree_heur.heuristics.occupancy import register_budget
from iree_heur.heuristics.tile_and_fuse import mend, registers
from iree_heur.heuristics.tile_and_fuse.plan import assemble

# Seeds up to 4,000 shaped the weights and the rules. health.py holds out the rest.
STOCK = [(seed, population.TARGETS) for seed in range(1, 9)]
STOCK += [(seed, ("gfx1100",)) for seed in range(101, 108)] + [(201, ("mi250",))]
BOLD = [(seed, population.TARGETS) for seed in range(1, 8)]
BOLD += [(101, ("gfx1100",)), (201, ("mi250",))]
MISS_WEIGHT = 10  # a missed spill, against a false alarm
SHARPNESS = 0.04  # of the budget: how near to it a kernel may go either way


def samples():
    decided = [
        (item, item.decide(population.heuristic(item.machine)))
        for seed, targets in STOCK
        for item in population.problems(seed, 200, targets)
    ]
    for seed, targets in BOLD:
        rng = random.Random(seed)
        decided += [
            (item, decision)
            for item in population.problems(seed, 200, targets)
            if (decision := population.with_bold_seeds(item, rng))
        ]
    # The known faults have causes of their own, and would drown the rest.
    return [(item, each.case, mend.made_safe(each.case, each.plan)) for item, each in decided]


def fitted(rows):
    terms = np.array([list(row[0].values()) for row in rows], float)
    budget, used, spilled = (np.array([row[at] for row in rows]) for at in (1, 2, 3))

    def loss(weights):
        estimate = terms @ weights
        over = (estimate / budget - 1) / SHARPNESS
        healthy = np.logaddexp(0, over) + np.hypot(estimate - used, 1) / budget
        return np.where(spilled, MISS_WEIGHT * np.logaddexp(0, -over), healthy).sum()

    count = terms.shape[1]
    return minimize(loss, np.full(count, 0.5), bounds=[(0, 128)] * count).x * terms.any(axis=0)


def main():
    by_family, found = defaultdict(list), samples()
    with population.builder(timeout=8) as builder:
        kernels = builder.kernels([(item, assemble(case, plan)) for item, case, plan in found])
    for (_, case, plan), kernel in zip(found, kernels, strict=True):
        if kernel.status == "ok":
            budget = register_budget(case.target, case.rules.register_file, kernel.threads)
            row = registers.terms(case, plan), budget, kernel.vgprs, kernel.spills > 0
            by_family[case.target.family].append(row)
    for family, rows in sorted(by_family.items()):
        print(
            f"[registers.{family}] # {len(rows)} kernels, of which {sum(r[3] for r in rows)} spill"
        )
        weights = dict(zip(rows[0][0], fitted(rows), strict=True))
        print(
            "calibrated = true",
            *(f"{k} = {round(w, 3):g}" for k, w in weights.items()),
            "",
            sep="\n",
        )


if __name__ == "__main__":
    main()
