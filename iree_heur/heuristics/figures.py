"""Lines of `explain` that several strategies share."""

from iree_heur.heuristics.setting import Setting
from iree_heur.model.problem import DYNAMIC, Sizes, ceil_div
from iree_heur.model.trace import Event


def spell_sizes(sizes: Sizes) -> str:
    return "x".join("?" if size == DYNAMIC else str(size) for size in sizes)


def workgroups_event(setting: Setting, bounds: Sizes, tile: Sizes) -> Event:
    count, is_static = 1, True
    for bound, size in zip(bounds, tile, strict=True):
        if size and bound == DYNAMIC:
            is_static = False
        elif size:
            count *= ceil_div(bound, size)
    units = setting.target.chip and setting.target.chip.compute_units
    times = "" if is_static else " times the dynamic sizes"
    on = f" on {units} compute units" if units else "; no chip is named to fill"
    columns = {"workgroups": count if is_static else None, "compute_units": units}
    return Event("workgroups", f"{count:,}{times}{on}", columns)
