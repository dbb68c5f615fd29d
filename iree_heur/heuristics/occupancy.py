"""How many waves stay on a SIMD, given what a workgroup uses."""

from iree_heur.heuristics.rules import RegisterFile
from iree_heur.model.problem import ceil_div
from iree_heur.model.target import Target

_SIMDS = 4  # where the target does not say


def register_budget(target: Target, file: RegisterFile, threads: int) -> int:
    """The most that a thread may use if all of a workgroup's waves are to fit at once."""
    waves = ceil_div(threads // target.subgroup_size, target.simds or _SIMDS)
    return min(file.per_thread, max(file.per_simd // waves // file.granule, 1) * file.granule)


def occupancy(
    target: Target, file: RegisterFile, threads: int, registers: int, shared: int
) -> float:
    """Waves on each SIMD."""
    simds, waves = target.simds or _SIMDS, ceil_div(threads, target.subgroup_size)
    allocated = ceil_div(max(registers, 1), file.granule) * file.granule
    workgroups = min(file.waves, file.per_simd // allocated) * simds // waves
    if shared:
        workgroups = min(workgroups, (file.shared_bytes or target.shared_bytes) // shared)
    return max(workgroups, 1) * waves / simds
