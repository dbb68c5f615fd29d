"""The figures of a finished config. They are read from it, so no step can part them from it."""

from collections.abc import Iterator
from functools import partial

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.tile_and_fuse import cost, registers
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.latency.figures import prediction
from iree_heur.heuristics.tile_and_fuse.plan import Plan, plan_of, plan_shared_bytes
from iree_heur.model.trace import Event


def story(case: Case, config: Config) -> Iterator[Event]:
    plan = plan_of(case, config)
    overruled = _overruled(case, plan)
    for event in case.trace.events:
        if event.label not in overruled:
            yield event
    yield from filter(None, overruled.values())
    yield from _consequences(case, plan)
    yield from prediction(case, plan)


def _overruled(case: Case, final: Plan) -> dict[str, Event | None]:
    """By label, the lines of the trace that no longer hold, and what is said in their place."""
    outcomes = case.trace.outcomes
    said: dict[str, Event | None] = {}
    policy = case.setting.policy
    if policy.has_python_steps:
        tile = final.schedule.describe()
        told = [text for event in case.trace.events for _, text in event.lines()]
        if not any(tile in text for text in told):
            said |= {"tile": Event("tile", f"{tile}, by a step of {policy.name}"), "shrink": None}
        if (intrinsic := final.schedule.intrinsic) != outcomes["order_intrinsics", ""]:
            said["intrinsic"] = Event("intrinsic", f"{intrinsic}, by a step of {policy.name}")
    elif (intrinsic := final.schedule.intrinsic) != outcomes["order_intrinsics", ""]:
        said["intrinsic"] = Event("intrinsic", f"{intrinsic}, since a later step changed it")
    if final.dma != outcomes["dma", ""]:
        said["DMA"] = Event("DMA", f"{'yes' if final.dma else 'no'}, since a later step changed it")
    return said


def _consequences(case: Case, plan: Plan) -> Iterator[Event]:
    shared, count = plan_shared_bytes(case, plan), cost.workgroups(case, plan)
    units = case.target.chip and case.target.chip.compute_units
    waste, estimate = 1 - cost.useful_share(case, plan), registers.estimate(case, plan)
    yield Event("shared", f"{shared:,} of {case.target.shared_bytes:,} B", {"shared_bytes": shared})
    if plan.dma and not case.rules.shared_memory.dma_buffers and shared > case.target.shared_bytes:
        text = "DMA's buffers overflow shared memory, and the policy does not count them"
        yield Event("warning", text, {"warning": text})
    times = "" if case.is_static else " times the dynamic sizes"
    on = f" on {units} compute units" if units else "; no chip is named to fill"
    columns = {"workgroups": count if case.is_static else None, "compute_units": units}
    yield Event("workgroups", f"{count:,}{times}{on}", columns)
    yield Event(
        "padding", f"{waste:.1%} of the multiplications", {"padding_waste": round(waste, 4)}
    )
    if not estimate.budget:
        yield Event("registers", f"no estimate is calibrated for {case.target.arch}")
        return
    columns = {"estimated_registers": estimate.total, "register_budget": estimate.budget}
    yield Event(
        "registers", partial(_registers, estimate), columns | {"may_spill": estimate.spills}
    )


def _registers(estimate: registers.Estimate) -> str:
    parts = " + ".join(f"{count} {part}" for part, count in estimate.parts.items() if count)
    verdict = ": LIKELY TO SPILL" if estimate.spills else ""
    return f"about {estimate.total} of {estimate.budget}{verdict} ({parts})"
