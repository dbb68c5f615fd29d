"""The functions of the public API."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from iree_heur.drivers import whole_program
from iree_heur.drivers.compile.arguments import job_for
from iree_heur.drivers.whole_program import Summary, Verification
from iree_heur.policy.loading import load_policy
from iree_heur.policy.policy import Policy
from iree_heur.support.errors import Declined, HeurError

if TYPE_CHECKING:
    from iree_heur.model.lowering import Lowering

Arguments = Sequence[str | PathLike[str]]
PolicySource = str | Path | Policy


def compile_model(
    arguments: Arguments,
    policy: PolicySource = "upstream",
    *,
    data_tile: bool = False,
    verify: bool = False,
    run: bool = False,
    strict: bool = False,
    timeout: float | None = None,
) -> Summary:
    """Does what `iree-compile` does with `arguments`, with the policy's configs."""
    loaded, how = load_policy(policy), _verification(verify, Verification(run, strict, timeout))
    job = job_for([fspath(each) for each in arguments], loaded)
    return whole_program.run(job._replace(data_tile=data_tile), loaded, how)


def write_spec(
    arguments: Arguments,
    policy: PolicySource = "upstream",
    *,
    verify: bool = False,
    run: bool = False,
    strict: bool = False,
    timeout: float | None = None,
) -> Summary:
    """Writes a tuning spec to the `-o` in `arguments`, which are `iree-compile`'s."""
    loaded, how = load_policy(policy), _verification(verify, Verification(run, strict, timeout))
    job = job_for([fspath(each) for each in arguments], loaded)
    if job.line.switch("split-input-file"):
        raise HeurError("a spec is for one program, not for --split-input-file")
    return whole_program.run(job._replace(goal="spec"), loaded, how)


def _verification(verify: bool, how: Verification) -> Verification | None:
    if how.timeout is not None and not 0 < how.timeout <= 1e6:
        raise HeurError(f"--timeout takes seconds between 0 and 1,000,000, not {how.timeout:g}")
    for option, value in how._asdict().items():
        if value and not verify:
            raise HeurError(f"--{option} is a part of --verify: give both")
    return how if verify else None


def candidates(shape: str, target: str, policy: PolicySource = "upstream") -> "list[Lowering]":
    """The legal configs for a shape such as `4096x4096x4096 f16`, best first.

    Raises Declined if the policy has no config for it.
    """
    from iree_heur.drivers.kernels import items
    from iree_heur.lab.inputs import notation, typed

    loaded = load_policy(policy)
    on = items.machine(target, loaded)
    heuristic = on.heuristic(loaded)
    decision = typed.of_shape(notation.parse(shape), on).decide(heuristic)
    if decision.config is None:
        raise Declined(decision.reason)
    return [each.config for each in heuristic.candidates(decision)]
