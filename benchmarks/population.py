"""Seeded random problems to which stock gives an MMA config, for the health benchmarks."""

import random
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from iree_heur.drivers.kernels import items, pool
from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.cache import open_cache
from iree_heur.lab.inputs.typed import of_shape
from iree_heur.policy.loading import load_policy
from iree_heur.support.errors import PolicyError

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import shapes

TARGETS = ("mi355x", "mi300x", "rx9070xt", "gfx1100")
UPSTREAM = load_policy("upstream")


@cache
def machine(name):
    return items.machine(name, UPSTREAM)


@cache
def heuristic(on, policy=UPSTREAM):
    return on.heuristic(policy)


def problems(seed, count, targets=TARGETS):
    rng, found = random.Random(seed), []
    while len(found) < count:
        on = machine(targets[len(found) % len(targets)])
        item = of_shape(shapes.shape(rng, scaled=on.name == "mi355x"), on)
        if item.decide(heuristic(on)).config:
            found.append(item)
    return found


def with_bold_seeds(item, rng):
    """The decision under random large seeds, as an experimenter might write them."""
    tiles = [8, 16, 32, 32, 64] if item.machine.target.subgroup_size == 64 else [4, 8, 16, 16, 32]
    seeds = {
        "subgroups": rng.choice([2, 4, 4, 8, 8, 16]),
        "mn_tiles": rng.choice(tiles),
        "k_bits": rng.choice([256, 512, 1024, 2048]),
    }
    every = dict.fromkeys(("small", "medium", "large", "very_large"), seeds)
    tables = {
        "seeds": {"default": dict.fromkeys(("gemm", "conv", "scaled_gemm"), every)},
        "distribution": {"default": {"fill_chip": False}},
    }
    try:
        decision = item.decide(item.machine.heuristic(UPSTREAM.extended("bold", tables)))
    except PolicyError:
        return None
    return decision if decision.config else None


@contextmanager
def builder(timeout):
    with pool.executor() as executor, open_cache() as store:
        yield Builder(store, executor, timeout, progress=sys.stderr.isatty())
