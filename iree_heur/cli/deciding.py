"""The commands that only decide: they compile no kernel."""

from iree_heur.cli.options import Command
from iree_heur.policy.loading import load_policy
from iree_heur.support.errors import HeurError


def explain(arguments: list[str]) -> int:
    from iree_heur.lab.commands import explain

    with Command("explain") as command:
        command.takes_targets()
        command.add("--verbose", "-v", action="store_true", help="every step, for a list too")
        command.add("--data-tile", action="store_true", help="explain the data-tiled layout")
        options = command.parse(arguments)
        policy = command.policy()
        items = command.items(command.machines(policy))
        if options.data_tile:
            from iree_heur.lab.layouts import review

            return command.emit(review.report(review.of_items(items, policy), damage=None))
        return command.emit(explain.report(items, policy, options.verbose))


def diff(arguments: list[str]) -> int:
    from iree_heur.lab.commands.diff import Side, report

    with Command("diff") as command:
        command.takes_targets()
        command.add(
            "--baseline",
            help="the policy to compare with (upstream). "
            "With the same policy on both sides, two targets are compared",
        )
        options = command.parse(arguments)
        names = [*filter(None, [options.baseline]), *options.policy]
        if len(names) > 2:
            raise HeurError("diff compares two policies, no more")
        if len(names) < 2:
            names = [options.baseline or "upstream", *(options.policy or ["upstream"])]
        before, after = map(load_policy, names)
        machines = command.machines(after, before)
        compares_policies = before.source != after.source
        if not compares_policies and len(machines) != 2 and not options.policy:
            raise HeurError("diff needs a --policy to compare with the baseline, or two targets")
        items = command.items(machines)
        if compares_policies or len(machines) != 2:
            return command.emit(
                report(Side(before.name, items, before), Side(after.name, items, after))
            )
        sides = [
            Side(on.name, [item for item in items if item.machine is on], after) for on in machines
        ]
        if len(sides[0].items) != len(sides[1].items):
            raise HeurError("the two targets form different dispatches; use `explain` on each")
        return command.emit(report(*sides))
