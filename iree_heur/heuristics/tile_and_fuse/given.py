"""Builds the configs with an intrinsic that a user's text stands for. Nothing is shrunk."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod

from iree_heur.heuristics.iree_quirks import tile_and_fuse as quirks
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.rules import Swizzle
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse import legality, neighbours, planning
from iree_heur.heuristics.tile_and_fuse.config import Config, Copy
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.model.given import Given
from iree_heur.model.problem import Sizes
from iree_heur.model.target import Intrinsic
from iree_heur.support.errors import suggestion

_SHORT = re.compile(r"(?i)(\d{1,9}(?:x\d{1,9})+) (\w+) (\d{1,9})sg((?: [a-z-]+)*)")
_TRAITS = ("dma", "padded", "pad-conv", "from-zero", "promote-result")
_COPY = re.compile(
    r"(use_global_load_dma|derived_thread_config)(?:, swizzle = [^<]*<(\d+), (\d+))?"
)


def is_meant(given: Given) -> bool:
    if given.short:
        return bool(_SHORT.fullmatch(given.short))
    return "mma_kind = " in given.root_config and (
        "<TileAndFuse>" in given.translation
        if given.translation
        else "subgroup_basis" not in given.root_config
    )


def configs(case: Case, given: Given) -> list[Config]:
    """The legal ones, the best-ranked first. Raises NotApplicable if there is none."""
    if not given.short:
        found = [_of_attributes(case, given)]
    else:
        plans = list(_plans(case, given.short))
        found = [case.steps.assemble(case, each) for each in plans]
    broken = [legality.violation(case, each) for each in found]
    if all(broken):
        hint = "; `padded` allows that" if given.short and "no padding" in str(broken[0]) else ""
        raise NotApplicable(f"{broken[0]}{hint}")
    if not given.short:
        return found
    legal = {
        config: plan
        for config, plan, why in zip(found, plans, broken, strict=True)
        if not why and given.names(config)
    }
    if not legal:
        raise NotApplicable(f"here that is spelled '{found[0].describe()}'")
    return sorted(legal, key=lambda each: neighbours.rank(case, legal[each]))


def record(case: Case, plan: Plan) -> None:
    """What the steps would have noted of it."""
    case.trace.step("order_intrinsics", plan.schedule.intrinsic)
    case.trace.step("dma", plan.dma)
    case.trace.note("tile", plan.schedule.describe())


def _intrinsic(case: Case, name: str) -> Intrinsic:
    offered = case.target.intrinsics + case.target.scaled_intrinsics
    named = [
        each for each in offered if name.upper() in (each.name.upper(), each.attribute.upper())
    ]
    if not named:
        names = {each.name.lower(): each.name for each in offered if each.types == case.types[:3]}
        hint = suggestion(name, names) if names else "it has none for these types"
        hint = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), hint)
        raise NotApplicable(f"{case.target.name} has no intrinsic {name}; {hint}")
    # Scaled intrinsics share a name, and differ in their types.
    intrinsic = next((each for each in named if each.types == case.types[:3]), None)
    if intrinsic is None or bool(intrinsic.k_block) != case.is_scaled:
        raise NotApplicable(f"{named[0]} does not take {', '.join(filter(None, case.types))}")
    return intrinsic


def _plans(case: Case, short: str) -> Iterator[Plan]:
    """One for each way to lay the subgroups over the tile, and its depth over the loops of K."""
    words = _SHORT.fullmatch(short)
    assert words is not None
    *tile, depth = map(int, words[1].lower().split("x"))
    intrinsic, traits = _intrinsic(case, words[2]), words[4].lower().split()
    if unknown := set(traits) - set(_TRAITS):
        raise NotApplicable(f"unknown trait '{min(unknown)}'; {suggestion(min(unknown), _TRAITS)}")
    loops, static = sorted(case.loops.batch + case.loops.m + case.loops.n), case.static
    if len(tile) != len(loops) or not all(tile):
        raise NotApplicable(f"the tile needs {len(loops) + 1} positive sizes, the last for K")
    if (threads := int(words[3]) * intrinsic.subgroup_size) > case.target.max_threads:
        raise NotApplicable(
            f"{threads} threads exceed {case.target.name}'s {case.target.max_threads}"
        )
    size = dict(zip(loops, tile, strict=True))
    m = _in_intrinsics("M", [size[at] for at in static.m], intrinsic.m)
    n = _in_intrinsics("N", [size[at] for at in static.n], intrinsic.n)
    unroll = quirks.uncounted_unroll(case, intrinsic)
    (steps,) = _in_intrinsics("K", [depth], intrinsic.k_elements * unroll)
    layouts = list(_factors(int(words[3]), m + n))
    if not layouts:
        grid = "x".join(map(str, m + n))
        raise NotApplicable(f"{words[3]} subgroups cannot share {grid} intrinsic tiles evenly")
    for subgroups, k_tiles in product(layouts, _k_tiles(case, steps)):
        tiles = tuple(count // each for count, each in zip(m + n, subgroups, strict=True))
        schedule = Schedule(
            intrinsic=intrinsic,
            m_tiles=tiles[: len(m)],
            n_tiles=tiles[len(m) :],
            k_tiles=k_tiles,
            m_subgroups=subgroups[: len(m)],
            n_subgroups=subgroups[len(m) :],
            batch_tiles=tuple(size[at] for at in static.batch),
        )
        yield Plan(
            schedule=schedule,
            padded="padded" in traits,
            dma="dma" in traits,
            prefetch_stages=planning.prefetch_stages(case),
            convert_acc_gemm="from-zero" in traits,
            promote_result="promote-result" in traits,
            pad_conv="pad-conv" in traits,
        )


def _in_intrinsics(side: str, tile: list[int], step: int) -> Sizes:
    if tile[-1] % step or not tile[-1]:
        raise NotApplicable(
            f"{side} of the tile, {tile[-1]}, is no multiple of the intrinsic's {step}"
        )
    return (*tile[:-1], tile[-1] // step)


def _factors(total: int, counts: Sizes) -> Iterator[Sizes]:
    """Each way to write `total` as a product of one divisor of each count."""
    if not counts:
        yield from [()] if total == 1 else []
        return
    for first in range(1, min(total, counts[0]) + 1):
        if total % first == 0 and counts[0] % first == 0:
            yield from ((first, *rest) for rest in _factors(total // first, counts[1:]))


def _k_tiles(case: Case, steps: int) -> list[Sizes]:
    """The intrinsic's own loop may be padded; any other must be divided."""
    inner = case.static.k.index(case.loops.k[-1])
    limits = [1 if loop in case.loops.k_block else case.bounds[loop] for loop in case.static.k]
    del limits[inner]
    outer_steps = (each for each in range(1, min(steps, prod(limits)) + 1) if steps % each == 0)
    return [
        (*outer[:inner], steps // total, *outer[inner:])
        for total in outer_steps
        for outer in _factors(total, tuple(limits))
    ]


def _of_attributes(case: Case, given: Given) -> Config:
    text, translation = given.root_config, given.translation
    kind = re.search(r"mma_kind = (#iree_gpu\.\w+<[^>]*>)", text)
    intrinsic = _intrinsic(case, kind[1] if kind else "of that kind")
    workgroup, subgroup = _numbers("workgroup", text), _numbers("subgroup", text)
    copies = tuple(
        Copy("dma" in name, Swizzle(int(row), int(access)) if row else None)
        for name, row, access in _COPY.findall(text)
    )
    tiles = [
        (workgroup[at : at + 1], subgroup[at : at + 1]) for at in case.static.m + case.static.n
    ]
    covered = prod(prod(each) for _, each in tiles) * intrinsic.m * intrinsic.n
    subgroups = prod(prod(each) for each, _ in tiles) // max(covered, 1)
    config = Config(
        intrinsic=intrinsic,
        workgroup=workgroup,
        subgroup=subgroup,
        reduction=_numbers("reduction", text),
        threads=subgroups * intrinsic.subgroup_size,
        subgroup_size=intrinsic.subgroup_size,
        promote_operands=_numbers("promote_operands", text),
        copies=copies,
        padding=_numbers("padding", text),
        padding_conv=_numbers("padding_conv", text),
        convert_acc_gemm="convert_acc_gemm" in text,
        prefetch_stages=planning.prefetch_stages(case),
        pad_shared_rows=not (any(each.dma for each in copies) or case.is_scaled),
        igemm=case.is_igemm,
    )
    if not translation:
        return config
    return config._replace(
        threads=prod(_numbers("workgroup_size", translation)),
        subgroup_size=sum(_numbers("subgroup_size", translation)),
        prefetch_stages=sum(_numbers("prefetch_num_stages", translation)),
        pad_shared_rows="no_reduce_shared_memory_bank_conflicts = true" not in translation,
        waves_per_eu=sum(_numbers('amdgpu-waves-per-eu"', translation)),
    )


def _numbers(key: str, text: str) -> Sizes:
    found = re.search(rf"\b{key} = \"?(\[[^]]*|\d+)", text)
    return tuple(map(int, re.findall(r"-?\d+", found[1]))) if found else ()
