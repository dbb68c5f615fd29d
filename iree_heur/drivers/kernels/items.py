"""One row of a lab command: a problem on a target."""

from collections.abc import Sequence
from typing import NamedTuple

from iree_heur.drivers.compile.job import Extracted
from iree_heur.heuristics.select import Decision, Heuristic
from iree_heur.ir.read.targets import named_target
from iree_heur.lab.inputs.shapes import Shape
from iree_heur.model.problem import Problem, TiledProblem
from iree_heur.model.target import Target
from iree_heur.policy.loading import Policy
from iree_heur.support.errors import Declined
from iree_heur.toolchain import flags, targets
from iree_heur.toolchain.kernels import Kernel


class Machine(NamedTuple):
    """A target, and the flags with which iree-compile is run for it."""

    name: str
    target: Target
    line: flags.CommandLine
    tiling: Policy | None = None  # that data-tiles matmuls before they are compiled

    def heuristic(self, policy: Policy) -> Heuristic:
        return Heuristic(self.target, policy, flags.selection_options(self.line))


def machine(name: str, policy: Policy, extra: Sequence[str] = ()) -> Machine:
    line = flags.parse([*targets.compile_flags(name, policy), *extra], "iree-compile")
    return Machine(targets.bare_name(name), named_target(name, policy), line)


class Item(NamedTuple):
    name: str
    machine: Machine
    problem: Problem | TiledProblem | None
    reason: str = ""  # why there is no problem to decide
    shape: Shape | None = None
    failure: Kernel | None = None  # of the compiler, before it came to selection
    executable: str = ""  # of a dispatch from a file; a shape's is made when it is needed

    def decide(self, heuristic: Heuristic) -> Decision:
        return heuristic.decide(self.problem) if self.problem else Decision(None, self.reason)

    def describe(self) -> str:
        return str(self.shape) if self.shape else self.problem.describe() if self.problem else ""


def of_dispatch(dispatch: Extracted, on: Machine) -> Item:
    return Item(
        dispatch.name, on, dispatch.problem, dispatch.reason, executable=dispatch.executable
    )


def of_shape(shape: Shape, on: Machine, name: str = "") -> Item:
    try:
        return Item(name, on, shape.contraction(on.target).problem(), shape=shape)
    except Declined as refusal:
        return Item(name, on, None, str(refusal), shape)


def heuristics(items: Sequence[Item], policy: Policy) -> dict[Machine, Heuristic]:
    return {on: on.heuristic(policy) for on in {item.machine for item in items}}
