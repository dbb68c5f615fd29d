"""The worker process. Run as a module with a directory, it does the job found there."""

import os
import sys
from functools import cache, partial
from itertools import zip_longest
from math import prod
from pathlib import Path

from iree.compiler import ir

from iree_heur.drivers import host
from iree_heur.drivers.compile import dumps, spec
from iree_heur.drivers.compile.arguments import PHASES, has_tuning_spec, rewrites_under
from iree_heur.drivers.compile.describe import describe
from iree_heur.drivers.compile.invocation import (
    CompilerFailed,
    Invocation,
    open_output,
    open_sources,
    set_global_flags,
)
from iree_heur.drivers.compile.job import Call, Extracted, Job, Rewritten
from iree_heur.drivers.compile.refusal import refuse_known_wrong
from iree_heur.drivers.compile.workload import Workload
from iree_heur.ir import private, standalone
from iree_heur.ir.configurer import Configurer, Selection, with_config
from iree_heur.ir.passes import hold, ordinals
from iree_heur.ir.passes.data_tile import data_tile
from iree_heur.ir.read import walk
from iree_heur.model.graph import Op
from iree_heur.model.lowering import Lowering
from iree_heur.model.problem import DYNAMIC, Problem
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flags
from iree_heur.toolchain.child_process import append, messages

OPTIMIZED, FLOW = "global-optimization", "flow"
SOURCES, CONFIGURED = "executable-sources", "executable-configurations"


class Worker:
    def __init__(self, job: Job, directory: Path) -> None:
        self.job, self.line, self.directory = job, job.line, directory
        self.start = self.line.value("compile-from", "start")
        self.stop = self.line.value("compile-to", "end")
        self.mode = self.line.value("compile-mode", "std")
        if self.mode == "hal-executable":  # which is all of the HAL's pipeline, and no more
            self.start, self.stop = "stream", "end"
        options = flags.selection_options(self.line)
        self.configurer = Configurer(job.chips, job.policy, options)
        self.call = job.calls[0] if job.calls else Call()  # where there is one input
        self.forced: dict[object, Lowering] = {forced[:3]: forced.config for forced in job.forced}

    def send(self, message: object) -> None:
        append(self.directory / "messages", message)

    def compile(self) -> None:
        output = open_output(str(self.directory / "output"))
        for source in open_sources(self.line.inputs[0], self.line.switch("split-input-file")):
            invocation = Invocation(source, self.line)
            self._compile(invocation)
            invocation.write(output)
        output.close()

    def _compile(self, invocation: Invocation) -> None:
        start, stop, configured = map(PHASES.index, (self.start, self.stop, CONFIGURED))
        if self.mode not in ("std", "hal-executable"):
            invocation.run(self.start, self.stop, mode=self.mode)
        elif self.mode == "std" and start < stop and self.stop == SOURCES:
            self._run_to_sources(invocation, self._rewrite(invocation, self.start, self.call))
        elif not start <= configured <= stop:
            invocation.run(
                self._rewrite(invocation, self.start, self.call), self.stop, mode=self.mode
            )
        elif start == configured:
            self._select_all(
                invocation, self._up_to_selection(invocation, self.call)
            )  # only to judge the configs
            invocation.run(self.start, self.stop)
        else:
            self._configure(invocation)
            with dumps.around_resumption(invocation, self.line):
                if self.stop != CONFIGURED:
                    invocation.run(CONFIGURED, self.stop, mode=self.mode)

    def spec(self) -> None:
        invocation = Invocation(open_sources(self.line.inputs[0], split=False)[0], self.line)
        selections = self._select_all(invocation, self._up_to_selection(invocation, self.call))
        anywhere = {forced.key for forced in self.job.forced if not forced.dispatch}
        source = "tuning" if self.job.forced else f"policy {Path(self.job.policy.name).name!a}"
        text = spec.write(selections, source, anywhere)
        (self.directory / "output").write_text(text, encoding="utf-8")

    def extract(self) -> None:
        """Sends one list of dispatches for each input, and stops at the first that fails."""
        for path, call in zip_longest(self.line.inputs, self.job.calls):
            invocation = Invocation(open_sources(path, split=False)[0], self.line)
            functions = self._up_to_selection(invocation, call or Call())
            if self.job.host_file:
                host.save(invocation.module, self.job.host_file)
            workload = Workload(invocation.module, call or Call())
            self.send([self._extracted(function, workload) for function in functions])

    def _extracted(self, function: ir.Operation, workload: Workload) -> Extracted:
        extracted = self._describe(self._select(function, workload))
        return workload.measured(extracted._replace(executable=standalone.of(function)), function)

    def _configure(self, invocation: Invocation) -> None:
        functions = self._up_to_selection(invocation, self.call)
        for selection in self._select_all(invocation, functions):
            self.configurer.write(selection)
        for module in _modules(functions):
            hold.resume_selection(module, self.line)
        dumps.after_selection(invocation, self.line)

    def _up_to_selection(self, invocation: Invocation, call: Call) -> list[ir.Operation]:
        """The GPU functions as IREE's selection would find them, with users' pins applied."""
        start = self.start
        if start == CONFIGURED:
            return list(filter(walk.is_kernel, self._gpu_functions(invocation)))
        if self.job.data_tile:
            if start == "start":
                invocation.run(start, start := "input")
            for function in walk.functions(invocation.module):
                data_tile(function, self.configurer)
        return self._formed(invocation, self._rewrite(invocation, start, call))

    def _formed(
        self, invocation: Invocation, start: str, dump_phases: bool = True
    ) -> list[ir.Operation]:
        if start != SOURCES:
            self._run_to_sources(invocation, start, dump_phases)
        hold.hold(self._gpu_functions(invocation))
        invocation.run(SOURCES, CONFIGURED, dump_phases=False)
        for module in _modules(self._gpu_functions(invocation)):
            hold.release(module, walk.functions(module))
        return list(filter(walk.is_kernel, self._gpu_functions(invocation)))

    def _run_to_sources(self, invocation: Invocation, start: str, dump_phases: bool = True) -> None:
        if self.job.policy.is_upstream or PHASES.index(start) > PHASES.index(FLOW):
            invocation.run(start, SOURCES, dump_phases)
            return
        if start != FLOW:
            invocation.run(start, FLOW, dump_phases)
        ordinals.remember(invocation.module)
        invocation.run(FLOW, SOURCES, dump_phases)
        ordinals.restore(invocation.module)

    def _rewrite(self, invocation: Invocation, start: str, call: Call) -> str:
        """Makes the policy's rewrites, and gives the phase that the module has then reached."""
        first, optimized, last = map(PHASES.index, (start, OPTIMIZED, self.stop))
        target = self.configurer.surroundings(invocation.module).target
        is_wanted = self.job.rewrites or self.job.goal == "spec"  # which says what it leaves out
        if not (is_wanted and target and first <= optimized < last):
            return start
        heuristic = self.configurer.heuristic(target)
        is_searched = self.job.splits and not has_tuning_spec(self.line)
        if not (rewrites_under(heuristic.context, self.line) or is_searched):
            return start
        from iree_heur.ir.passes.rewrite.program import chosen_rewrites, make_rewrites

        if start != OPTIMIZED:
            invocation.run(start, OPTIMIZED)
        sized_ops = cache(partial(self._sized_ops, invocation, call))
        chosen = chosen_rewrites(invocation.module, heuristic, sized_ops, dict(self.job.splits))
        if self.job.rewrites:
            make_rewrites(chosen)
        if self.job.goal != "extract":
            self.send(Rewritten(tuple((one.description, one.reasons) for one in chosen)))
        return OPTIMIZED

    def _sized_ops(self, invocation: Invocation, call: Call) -> dict[str, Op]:
        """Sizes are known only once dispatches are formed, so a copy of the module goes ahead."""
        if not call.inputs:
            return {}
        copy = invocation.copy()
        with dumps.suspended(self.line):
            functions = self._formed(copy, OPTIMIZED, dump_phases=False)
        workload, sized = Workload(copy.module, call), dict[str, Op]()
        for function in functions:
            selection = self.configurer.select(function)
            dispatch = workload.measured(self._describe(selection), function).dispatch
            if dispatch and dispatch.expected_bounds and (root := dispatch.graph.root_op):
                root = root._replace(bounds=dispatch.expected_bounds)
                others = filter(None, [sized.get(dispatch.describe())])
                sized[dispatch.describe()] = max([root, *others], key=lambda op: prod(op.bounds))
        return sized

    def _gpu_functions(self, invocation: Invocation) -> list[ir.Operation]:
        return list(filter(self.configurer.is_for_gpu, walk.functions(invocation.module)))

    def _select_all(self, invocation: Invocation, functions: list[ir.Operation]) -> list[Selection]:
        """Tells the parent what was selected, and refuses what is known to be wrong."""
        workload = Workload(invocation.module, *self.job.calls) if self.job.calls else None
        selections = [self._select(function, workload) for function in functions]
        if self.job.policy.config_override:
            from iree_heur.heuristics import config_override

            refusals = [
                (
                    walk.symbol_name(selection.function),
                    selection.decision.override_refusal
                    if selection.dispatch
                    else selection.decision.reason,
                )
                for selection in selections
            ]
            if note := config_override.shortfall(refusals, all_must=False):
                print(f"iree-heur: {note}", file=sys.stderr)
        dispatches = list(map(self._describe, selections))
        if self.job.refuses_wrong:
            refuse_known_wrong(dispatches, self.job)
        self.send(dispatches)
        return selections

    def _select(self, function: ir.Operation, workload: Workload | None) -> Selection:
        selection = self.configurer.select(function)
        if workload:
            selection = self._at_the_given_sizes(selection, workload)
        if self.forced and selection.heuristic and selection.dispatch:
            key = selection.dispatch.key, selection.heuristic.target.arch
            for name in (walk.symbol_name(function), ""):
                if config := self.forced.get((name, *key)):
                    return with_config(selection, config)
        return selection

    def _at_the_given_sizes(self, selection: Selection, workload: Workload) -> Selection:
        problem = selection.dispatch.problem if selection.dispatch else None
        is_dynamic = isinstance(problem, Problem) and DYNAMIC in problem.bounds
        if not (is_dynamic and selection.heuristic) or workload.summary.sizes_were_chosen:
            return selection
        dispatch = workload.measured(self._describe(selection), selection.function).dispatch
        assert dispatch is not None
        return selection._replace(dispatch=dispatch, decision=selection.heuristic.decide(dispatch))

    def _describe(self, selection: Selection) -> Extracted:
        return describe(selection, self.configurer.surroundings(selection.function).target)


def _modules(functions: list[ir.Operation]) -> list[ir.Operation]:
    return list(dict.fromkeys(function.parent for function in functions))


def main(directory: Path) -> int:
    job: Job = next(messages(directory / "job"))
    private.skip_op_classes()
    set_global_flags(dumps.without_configured(job.line))
    try:
        getattr(Worker(job, directory), job.goal)()
    except HeurError as error:
        append(directory / "messages", error)
    except (ir.MLIRError, OSError) as error:  # a full disk takes no message either
        print(error, file=sys.stderr)
    except CompilerFailed:
        pass
    else:
        return 0
    return 1


if __name__ == "__main__":
    status = main(Path(sys.argv[1]))
    sys.stdout.flush()
    os._exit(status)  # tearing a large module down takes longer than leaving
