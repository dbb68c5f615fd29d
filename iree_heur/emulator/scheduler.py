"""Control flow. Waves at the same block run together; they part at a branch and meet again."""

import re
from collections.abc import Callable
from itertools import pairwise
from time import thread_time
from typing import NamedTuple

import numpy as np

from iree_heur.emulator.assembly import Instruction, Program
from iree_heur.emulator.errors import Fault, NotRun
from iree_heur.emulator.formats import Array
from iree_heur.emulator.instructions import decode
from iree_heur.emulator.instructions.indexed import without_index_mode
from iree_heur.emulator.waves import EXEC, VCC, Step, Waves

OUT_OF_TIME = "its run had not ended at the time limit"
_BARRIERS = ("s_barrier", "s_barrier_wait")
_JUMPS = ("s_branch", "s_setpc_b64")
# What each conditional branch tests, and the outcome on which it is taken.
_BRANCHES = {
    "s_cbranch_scc0": (None, False),
    "s_cbranch_scc1": (None, True),
    "s_cbranch_vccz": (VCC, False),
    "s_cbranch_vccnz": (VCC, True),
    "s_cbranch_execz": (EXEC, False),
    "s_cbranch_execnz": (EXEC, True),
}
_ENDS_A_BLOCK = {*_BARRIERS, *_JUMPS, *_BRANCHES, "s_endpgm"}
_FAR_TARGET = re.compile(r"\((\.LBB\w+)-\.Lpost_getpc\d+\)")


class _Block(NamedTuple):
    steps: list[tuple[Step, Instruction]]
    last: str  # the mnemonic that ends it, if any
    successors: tuple[int, ...]  # by their first instructions; a branch's target comes last
    condition: Callable[[], Array] | None


class Scheduler:
    """A set of waves is an int, with a byte for each."""

    def __init__(self, waves: Waves, limit: int, deadline: float) -> None:
        self.waves, self.limit, self.deadline, self.steps = waves, limit, deadline, 0
        self._blocks = _blocks(waves)
        self._rank = _ranks(self._blocks)

    def run(self, live: Array) -> None:
        ready = {0: _as_set(live)}
        while ready:
            ready = self._up_to_barrier(ready)
            self.waves.lds.barrier()

    def _up_to_barrier(self, ready: dict[int, int]) -> dict[int, int]:
        waiting: dict[int, int] = {}
        selected = 0
        while ready:
            start = min(ready, key=self._rank.__getitem__)
            group, block = ready.pop(start), self._blocks.get(start)
            if block is None:
                raise Fault("runs past its last instruction")
            if group != selected:
                selected, raw = group, group.to_bytes(self.waves.count, "little")
                self.waves.select(np.frombuffer(raw, bool)[:, None])
            self._execute(block)
            taken = group & _as_set(block.condition()) if block.condition else 0
            queue = waiting if block.last in _BARRIERS else ready
            for successor, part in zip(block.successors, (group ^ taken, taken), strict=False):
                if part:
                    queue[successor] = queue.get(successor, 0) | part
        return waiting

    def _execute(self, block: _Block) -> None:
        self.steps += len(block.steps) + 1
        if self.steps > self.limit:
            raise NotRun(f"it had not ended after {self.limit:,} instructions")
        if thread_time() > self.deadline:
            raise NotRun(OUT_OF_TIME)
        for step, instruction in block.steps:
            try:
                step()
            except Fault as fault:
                raise Fault(f"{instruction.mnemonic} at line {instruction.line} {fault}") from None
        if block.last == "s_barrier_wait":
            if (self.waves.running & ~self.waves.signalled).any():
                raise Fault("waits at a barrier that it has not signalled")
            self.waves.signalled &= ~self.waves.running


def _as_set(chosen: Array) -> int:
    return int.from_bytes(chosen.tobytes(), "little")


def _blocks(waves: Waves) -> dict[int, _Block]:
    program = waves.program
    code = program.instructions
    ends = (at + 1 for at, each in enumerate(code) if each.mnemonic in _ENDS_A_BLOCK)
    starts = sorted({0, len(code), *program.labels.values(), *ends})
    decoded: dict[str, Step | None] = {}
    blocks = {}
    for start, stop in pairwise(starts):
        last = code[stop - 1].mnemonic if code[stop - 1].mnemonic in _ENDS_A_BLOCK else ""
        steps = []
        for each in without_index_mode(code[start : stop - bool(last)]):
            if each.mnemonic == "s_getpc_b64" or _FAR_TARGET.search(each.text):
                continue  # a far jump's address, which _target reads
            # An LDS access names its own line in a race.
            if each.text not in decoded or "ds" in each.text:
                decoded[each.text] = decode(each, waves)
            if step := decoded[each.text]:
                steps.append((step, each))
        if last in _BRANCHES:
            successors: tuple[int, ...] = (stop, _target(program, start, stop))
        elif last in _JUMPS:
            successors = (_target(program, start, stop),)
        else:
            successors = () if last == "s_endpgm" else (stop,)
        blocks[start] = _Block(steps, last, successors, _condition(waves, last))
    return blocks


def _target(program: Program, start: int, stop: int) -> int:
    jump = program.instructions[stop - 1]
    far = _FAR_TARGET.search(" ".join(each.text for each in program.instructions[start:stop]))
    label = far[1] if far and jump.mnemonic == "s_setpc_b64" else jump.operands[0]
    if label not in program.labels:
        raise NotRun(f"unknown target {label} of {jump.mnemonic}")
    return program.labels[label]


def _condition(waves: Waves, mnemonic: str) -> Callable[[], Array] | None:
    if mnemonic not in _BRANCHES:
        return None
    register, when = _BRANCHES[mnemonic]
    if register is None:
        tested = waves.scc
    else:
        tested = waves.mask_bytes(register).view(f"u{waves.width // 8}")
    return (lambda: tested != 0) if when else (lambda: tested == 0)


def _ranks(blocks: dict[int, _Block]) -> dict[int, int]:
    """Reverse postorder: waves that skip a block wait for those that run it."""
    finished: dict[int, int] = {}
    seen, stack = {0}, [0]
    while stack:
        successors = blocks[stack[-1]].successors if stack[-1] in blocks else ()
        # The later block first, which is most often a loop's exit and so ranks after its body.
        unseen = max((each for each in successors if each not in seen), default=None)
        if unseen is None:
            finished[stack.pop()] = -len(finished)
        else:
            seen.add(unseen)
            stack.append(unseen)
    return finished
