"""Replaces each of the twelve steps, and reads each field that the release's manual names."""

from iree_heur import Declined

base = "every_key.toml"


def pad_sizes(inherited, case, sizes):
    return tuple(inherited(case, sizes))


def choose_chip(inherited, case):
    return None if case.batch else inherited(case)


def size_class(inherited, case):
    if case.types.lhs == "f32":
        raise Declined("single precision is left to stock")
    return "medium" if case.k[-1] < max(case.m + case.n) else inherited(case)


def seeds(inherited, case, size_class):
    found = inherited(case, size_class)
    return found._replace(subgroups=8, mn_tiles=found.mn_tiles // 2 or 1, k_bits=512)


def dma_for_problem(inherited, case):
    return inherited(case) or ("no chip" if case.chip is None else None)


def order_intrinsics(inherited, case, size_class):
    return sorted(inherited(case, size_class), key=lambda each: -each.m * each.n)


def adjust_seeds(inherited, case, size_class, intrinsic, seeds):
    return (
        seeds if case.target.subgroup_size == 32 else inherited(case, size_class, intrinsic, seeds)
    )


def distribute(inherited, case, intrinsic, seeds):
    schedule = inherited(case, intrinsic, seeds)
    return schedule._replace(k_tiles=(1,) * len(schedule.k_tiles))


def shrink(inherited, case, schedule):
    return inherited(case, schedule)


def dma_for_tile(inherited, case, schedule, prefetch_stages):
    return inherited(case, schedule, prefetch_stages)


def refine(inherited, case, plan):
    case.note("mine", stages=case.rules.pipeline.prefetch_stages)
    plan = inherited(case, plan)
    return plan if plan.dma else plan._replace(prefetch_stages=1)


def assemble(inherited, case, plan):
    return inherited(case, plan)._replace(pad_shared_rows=False)
