"""A config's predicted time, term by term."""

from collections.abc import Iterator
from functools import partial

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.tile_and_fuse import cost
from iree_heur.heuristics.tile_and_fuse.latency import counts, scope, terms
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.model.trace import Event


def prediction(case: Case, plan: Plan) -> Iterator[Event]:
    if not scope.is_modelled(case, plan):
        return
    time, untimed = round(counts.predicted(case, plan), 2), scope.untimed(case, plan)
    if untimed and not case.rules.latency.extrapolate:
        # Not shown, but a policy that extrapolates may be compared with this one.
        yield Event("predicted", list, {"extrapolated_us": time})
        return
    columns = {"predicted_us": time, "extrapolated_us": time if untimed else None}
    yield Event("predicted", partial(_lines, case, plan, time, untimed), columns)


def _lines(case: Case, plan: Plan, time: float, untimed: str | None) -> list[str]:
    constants, (usage, grid) = case.rules.latency, counts.counted(case, plan)
    step, turns = terms.step(constants, usage), grid.steps * grid.busiest
    units = cost.compute_units(case)
    basis = f"extrapolated to {untimed}" if untimed else "not a measurement"
    lines = [
        f"{time:.1f} us by the latency model, {basis}",
        f"launch {terms.launch(constants, grid):.1f} us + K loop "
        f"{terms.loop(step.busy, step.waiting, grid):.1f} us + store "
        f"{terms.store(constants, grid):.1f} us",
        f"overlapped in the loop: matrix units {turns * step.matrix:.1f} us, global loads "
        f"{turns * step.loads:.1f} us, shared memory {turns * step.shared:.1f} us, latency "
        f"{grid.steps * grid.waves * step.latency:.1f} us; overhead adds {step.overhead:.0%}",
        f"the busiest of {units} compute units gets {grid.busiest} workgroups, {grid.resident} at "
        f"a time: {grid.waves} waves; the tail idles "
        f"{1 - grid.workgroups / (grid.busiest * units):.0%} of the chip",
    ]
    if usage.excess:
        lines.append(f"a likely spill adds {constants.spill * usage.excess:.0%} to the loop")
    if usage.bare_rows:
        lines.append(f"bank conflicts add {constants.bank_conflicts:.0%} to the loop")
    if grid.memory_bytes:
        lines.append(f"overlapped with both: main memory {terms.memory(constants, grid):.1f} us")
    return lines
