"""Contractions that no matrix instruction serves."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.iree_quirks import simt as quirks
from iree_heur.heuristics.rules import Count, CountOrOff, Stages
from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.simt.config import Config, Tiling
from iree_heur.heuristics.simt.loops import partitionable
from iree_heur.heuristics.simt.strategy import Case, Simt, Threads
from iree_heur.heuristics.strategy import Fault, NotApplicable
from iree_heur.model.graph import Op, Operand
from iree_heur.model.lowering import pipeline_options
from iree_heur.model.problem import DYNAMIC
from iree_heur.model.trace import Trace


class Tile(NamedTuple):
    m: Count
    n: Count
    k: Count
    x: Threads  # threads along M
    y: Threads
    subgroup_size: CountOrOff = 0  # only for targets with this one; 0 is any

    @property
    def share(self) -> tuple[int, int]:
        """Of one thread."""
        return max(self.m // self.x, 1), max(self.n // self.y, 1)


class Rules(NamedTuple):
    tiles: tuple[Tile, ...]
    skinny: CountOrOff
    tiny_k: Count
    prefetch_stages: Stages
    outer_steps: bool
    ragged_epilogue: bool
    private_sums: bool


def objection(case: Case[Rules]) -> str | None:
    """Why a reduction's config suits it better."""
    op, roles = case.op, case.op.contraction
    assert roles is not None
    if sum(op.bounds[loop] not in (1, DYNAMIC) for loop in roles.m + roles.n) < 2:
        return "fewer than two of its M and N loops have a static size above 1"
    if any(map(op.is_permutation, op.operands)):
        return "an operand spans every loop, so nothing is reused"
    if len(roles.m) == len(roles.n) == len(roles.k) == 1 and not roles.batch:
        short, long = sorted(op.bounds[loop] for loop in roles.m + roles.n)
        if short <= case.rules.skinny and long > case.target.subgroup_size:
            return f"{short} by {long} is too skinny to tile both ways"
    leading = case.graph.backward_slice((each.producer for each in op.inputs), captures=False)
    if any(case.graph.nodes[node].is_linalg for node in leading):
        return "an op in the dispatch computes one of its operands"
    return None


def choose_tile(case: Case[Rules]) -> Tile:
    """The first tile that divides the matmul; else the first, with a K step that divides."""
    m, n, k = _sizes(case.op)
    rules, lanes = case.rules, case.target.subgroup_size
    tiles = [tile for tile in rules.tiles if tile.subgroup_size in (0, lanes)]
    if DYNAMIC not in (m, n, k):
        if 0 < m * n <= lanes:
            case.trace.note("tile", f"a subgroup covers the {m}x{n} result: a thread an element")
            tile_m, tile_n = quirks.tiny_tile(m, n)
            return Tile(m=tile_m, n=tile_n, k=rules.tiny_k, x=m, y=n)
        for tile in tiles:
            is_degenerate = (tile.m == 1 and m > rules.skinny) or (tile.n == 1 and n > rules.skinny)
            if not (is_degenerate or m % tile.m or n % tile.n or k % tile.k):
                case.trace.note("tile", f"{_spelled(tile)} is the first to divide {m}x{n}x{k}")
                return tile
    if not tiles:
        raise NotApplicable(f"the policy has no tile for subgroups of {lanes}")
    step = 1 if k == DYNAMIC else tiles[0].k
    while k % step:
        step //= 2
    why = f"no tile is known to divide it, so the first, {_spelled(tiles[0])}, with K in {step}s"
    case.trace.note("tile", why)
    return tiles[0]._replace(k=step)


def tiling(case: Case[Rules], tile: Tile) -> Tiling:
    """M and N are taken to be the last two parallel loops, and K the last loop."""
    op = case.op
    tile = _mended(case, tile)
    outer, inner, spread = len(op.parallel) - 2, len(op.reductions), partitionable(op)
    kept = (1,) * outer + (tile.m, tile.n)
    steps_outer = case.rules.outer_steps and any(op.bounds[at] != 1 for at in op.reductions[:-1])
    if steps_outer:
        why = "a thread would unroll every reduction loop but the last, so step through them"
        case.trace.mend("outer_steps", why)
    walked = op.reductions if steps_outer else ()
    return Tiling(
        threads=(tile.x, tile.y, 1),
        workgroup=(
            *(size if loop in spread else 0 for loop, size in enumerate(kept)),
            *[1] * inner,
        ),
        thread=(1,) * outer + tile.share + (0,) * inner,
        reduction=(*(int(loop in walked) for loop in range(len(op.bounds) - 1)), tile.k),
    )


def _mended(case: Case[Rules], tile: Tile) -> Tile:
    op = case.op
    by_columns = tile._replace(m=tile.n, n=tile.x, x=tile.y, y=tile.x)
    if case.rules.private_sums and _shares_sums(case, tile):
        case.trace.mend("private_sums", f"{quirks.SHARED_SUMS}, so each takes a short column")
        offers = (by_columns._replace(m=by_columns.x * rows) for rows in (16, 8, 4, 2, 1))
        return next(each for each in offers if not _shares_sums(case, each))
    is_ragged = quirks.is_ragged(op.bounds[op.parallel[-1]], tile.n, tile.share[1])
    if not (case.rules.ragged_epilogue and is_ragged and quirks.takes_steps(op, tile.k)):
        return tile
    if not _fuses_along_rows(case):
        return tile
    why = "a thread's ragged row would meet the fused ops in scratch, so it takes a column"
    case.trace.mend("ragged_epilogue", why)
    return by_columns


def _fuses_along_rows(case: Case[Rules]) -> bool:
    """Initial values that are the same all along a row keep it out of scratch, whatever follows."""
    producer = case.op.inits[0].producer
    if producer is None or not (start := case.graph.nodes[producer]).body:
        return quirks.has_epilogue(case.graph, case.op)
    return any(start.inits[0].loops[-1] in each.loops for each in start.inputs)


def _shares_sums(case: Case[Rules], tile: Tile) -> bool:
    return quirks.shares_sums(case.graph, case.op, (tile.m, tile.n), tile.share, tile.k)


def _sizes(op: Op) -> tuple[int, int, int]:
    """Along the result's last two axes and the one reduction; dynamic if an operand lacks it."""
    lhs, rhs, result = op.operands
    k = _size_along(lhs, op.reductions[0]) if len(op.reductions) == 1 else DYNAMIC
    return _size_along(lhs, result.loops[-2]), _size_along(rhs, result.loops[-1]), k


def _size_along(operand: Operand, loop: int | None) -> int:
    return dict(zip(operand.loops, operand.shape, strict=True)).get(loop, DYNAMIC)


def _spelled(tile: Tile) -> str:
    return f"{tile.m}x{tile.n}x{tile.k}"


class Steps(NamedTuple):
    objection: Callable[[Case[Rules]], str | None] = objection
    choose_tile: Callable[[Case[Rules]], Tile] = choose_tile
    tiling: Callable[[Case[Rules], Tile], Tiling] = tiling


class Matmul(Simt[Rules]):
    name = "simt_matmul"
    namespace = Namespace(name, Rules, Steps)

    def takes(self, op: Op) -> bool:
        return op.contraction is not None and len(op.parallel) >= 2

    def plan(self, case: Case[Rules], trace: Trace) -> Tiling:
        steps: Steps = case.setting.steps(self.namespace)
        if why := trace.step("objection", steps.objection(case), self.name):
            raise NotApplicable(why)
        tile = trace.step("choose_tile", steps.choose_tile(case))
        return trace.step("tiling", steps.tiling(case, tile))

    def lower(self, case: Case[Rules], plan: Tiling) -> Config:
        stages = case.setting.options.prefetch_num_stages
        options = pipeline_options(
            prefetch_stages=case.rules.prefetch_stages if stages is None else stages,
            pad_shared_rows=False,
            igemm=False,
        )
        lanes = case.target.subgroup_sizes[0]
        return case.config("TileAndFuse", plan, subgroup_size=lanes, options=options)

    def faults(self, case: Case[Rules], config: Config) -> Iterator[Fault]:
        tiling, loops = config.tiling, case.op.parallel
        tile, share = (
            tuple(each[at] for at in loops) for each in (tiling.workgroup, tiling.thread)
        )
        share = tuple(max(each, 1) for each in share)
        if quirks.shares_sums(case.graph, case.op, tile, share, tiling.reduction[-1]):
            yield miscompiles.fault(quirks.SHARED_SUMS)

    def variations(self, case: Case[Rules]) -> Iterator[Rules]:
        """Each tile of the table alone; then each again with a shorter K step."""
        rules = case.rules
        for divisor in (1, 2, 4):
            tiny_k = max(rules.tiny_k // divisor, 1)
            for tile in rules.tiles:
                shorter = tile._replace(k=max(tile.k // divisor, 1))
                yield rules._replace(tiles=(shorter,), tiny_k=tiny_k)
