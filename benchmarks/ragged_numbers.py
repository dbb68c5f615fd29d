"""`check --run` under `tuned` on random problems with dynamic or unaligned sizes, or deep sums.

python benchmarks/ragged_numbers.py [--count 1000] [--seed 2462] [--jobs N]

Every dispatch of each rewritten program runs on the emulator. Exits with 1 if one is wrong.
"""

import argparse
import random
import sys
from collections import Counter

import population

from iree_heur.drivers.kernels.items import Item
from iree_heur.lab.inputs import rewritten
from iree_heur.policy.loading import load_policy
from iree_heur_testing import ragged

TUNED = load_policy("tuned")
SMALLER = 4  # than a model's sizes
KINDS = (*[ragged.matmul, ragged.attention] * 4, ragged.convolution, ragged.idle_chip)
CHUNK = 40
WORST_FIRST = ("wrong", "not compiled", "not run", "rounding", "right")


def outcome(kernel):
    return "not compiled" if kernel.status != "ok" else kernel.verdict.numbers or "not run"


def judged(problems, builder):
    """For each problem its worst outcome, and the rules that acted on it."""
    sources = [(Item("", on, None, shape=shape).as_source(), on) for shape, on in problems]
    programs = rewritten.programs_under(sources, TUNED, builder)
    decided = [
        [(item, item.decide(population.heuristic(item.machine, TUNED))) for item in program]
        for program in programs
    ]
    requests = [(item, decision.config) for pairs in decided for item, decision in pairs]
    kernels = iter(builder.kernels(requests, run=True))
    for (shape, on), pairs in zip(problems, decided, strict=True):
        worst = min((next(kernels) for _ in pairs), key=lambda k: WORST_FIRST.index(outcome(k)))
        if outcome(worst) != "right":
            print(f"  {shape} on {on.name}: {worst.finding() or worst.verdict.describe()}")
        yield outcome(worst), {name for _, decision in pairs for name in decision.rule_names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2462)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    rng, outcomes, rules = random.Random(options.seed), Counter(), Counter()
    problems = [
        (rng.choice(KINDS)(rng, SMALLER), population.machine(rng.choice(population.TARGETS)))
        for _ in range(options.count)
    ]
    with population.builder(timeout=10, jobs=options.jobs) as builder:
        for start in range(0, len(problems), CHUNK):
            for name, acted in judged(problems[start : start + CHUNK], builder):
                outcomes[name] += 1
                rules.update(acted)
            print(f"{outcomes.total()} problems: {dict(outcomes)}", flush=True)
    print("rules:", dict(rules.most_common()))
    return int("wrong" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
