"""Starts workgroups as the hardware does, and runs them to their end."""

from collections.abc import Sequence
from math import inf, prod

import numpy as np

from iree_heur.emulator.assembly import Program
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.emulator.memory import Buffer, Memory, address_of
from iree_heur.emulator.scheduler import Scheduler
from iree_heur.emulator.waves import EXEC, SCRATCH_BASE, TTMP, Waves

MAX_STEPS = 5_000_000  # instructions, each for all the waves that are at it
_LANES_AT_ONCE = 8192
_SCRATCH_AT_ONCE = 2**27  # bytes
# The user SGPRs, in the order in which the enabled ones are laid out, and how many each takes.
_USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}


def run(
    program: Program,
    buffers: Sequence[Buffer],
    constants: Sequence[int],
    grid: Sequence[int],
    workgroups: Sequence[int],
    limit: int = MAX_STEPS,
    deadline: float = inf,
) -> int:
    """Runs the workgroups with those numbers, in which x counts fastest, and returns the steps.

    `deadline` is in this thread's CPU time. Raises NotRun or Fault. The results are in the buffers.
    """
    arguments = _arguments(program, len(buffers), constants, grid)
    segment = Buffer(
        "the kernel's arguments",
        range(4 * len(arguments)),
        lambda indices: arguments.take(indices, mode="clip"),
        writable=False,
    )
    batches = -(-len(workgroups) // at_once(program))
    size = -(-len(workgroups) // batches)
    waves = Waves(program, Memory([*buffers, segment]), size)
    with np.errstate(all="ignore"):
        scheduler = Scheduler(waves, limit, deadline)
        for first in range(0, len(workgroups), size):
            batch = np.array(workgroups[first : first + size])
            waves.reset()
            waves.workgroup[:, 0] = np.repeat(np.resize(batch, size), waves.each)
            _start_scalars(waves, address_of(len(buffers)), grid)
            _start_threads(waves)
            scheduler.run(np.arange(waves.count) < len(batch) * waves.each)
    return scheduler.steps


def at_once(program: Program) -> int:
    """How many workgroups run as one array."""
    lanes = max(prod(program.workgroup_size), program.lanes)
    scratch = lanes * program.settings.get("private_segment_fixed_size", 0)
    lds = program.settings["group_segment_fixed_size"]
    return max(min(_LANES_AT_ONCE // lanes, _SCRATCH_AT_ONCE // (scratch + 32 * lds + 1)), 1)


def _arguments(
    program: Program, buffers: int, constants: Sequence[int], grid: Sequence[int]
) -> Array:
    """The words of the argument segment."""
    supplies = {
        "global_buffer": [address_of(slot) for slot in range(buffers)],
        "by_value": list(constants),
    }
    for axis, count, size in zip("xyz", grid, program.workgroup_size, strict=True):
        supplies[f"hidden_block_count_{axis}"] = [count]
        supplies[f"hidden_group_size_{axis}"] = [size]
    segment = bytearray((program.settings["kernarg_size"] + 64) // 64 * 64)
    for kind, offset, size in program.arguments:
        if kind in supplies:
            if not supplies[kind]:
                raise NotRun(f"the kernel takes more {kind} arguments than it was given")
            segment[offset : offset + size] = supplies[kind].pop(0).to_bytes(size, "little")
    if supplies["global_buffer"]:
        raise NotRun("the kernel takes fewer buffers than it was given")
    return np.frombuffer(segment, np.uint32)


def _start_scalars(waves: Waves, address: int, grid: Sequence[int]) -> None:
    """No argument is preloaded. As under older firmware, the kernel's first lines load them."""
    settings, scalars = waves.program.settings, waves.scalars
    pointers = {"private_segment_buffer": SCRATCH_BASE, "kernarg_segment_ptr": address}
    at = 0
    for name, count in _USER_SGPRS.items():
        if settings.get(f"user_sgpr_{name}"):
            if name in ("dispatch_ptr", "queue_ptr"):
                raise NotRun(f"the kernel reads the {name}")
            value = pointers.get(name, 0).to_bytes(4 * count, "little")
            scalars[:, at : at + count] = np.frombuffer(value, np.uint32)
            at += count
    z, y, x = np.unravel_index(waves.workgroup[:, 0], tuple(grid)[::-1])
    if waves.program.arch.startswith("gfx12"):
        scalars[:, TTMP + 9], scalars[:, TTMP + 7] = x, z << 16 | y
        scalars[:, TTMP + 8] = np.arange(waves.count) % waves.each << 25
        return
    at = settings["user_sgpr_count"]
    system = {"workgroup_id_x": x, "workgroup_id_y": y, "workgroup_id_z": z}
    for name, ids in (system | {"private_segment_wavefront_offset": 0}).items():
        if settings.get(f"system_sgpr_{name}"):
            scalars[:, at] = ids
            at += 1


def _start_threads(waves: Waves) -> None:
    size = waves.program.workgroup_size
    thread = np.arange(waves.each * waves.width).reshape(waves.each, -1)
    thread = np.tile(thread, (waves.count // waves.each, 1))
    x, y, z = thread % size[0], thread // size[0] % size[1], thread // (size[0] * size[1])
    waves.vectors[0] = x | y << 10 | z << 20
    waves.mask_bytes(EXEC)[:] = np.packbits(thread < prod(size), axis=1, bitorder="little")
