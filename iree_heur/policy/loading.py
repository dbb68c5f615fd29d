"""Policies: layers of TOML tables over a set of steps."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from iree_heur.heuristics.rules import ChipFigures, Rules
from iree_heur.heuristics.tile_and_fuse.steps import Steps
from iree_heur.model.target import ARCHITECTURES, FAMILIES, SKUS, Chip, Target
from iree_heur.policy import schema
from iree_heur.support.errors import PolicyError, suggestion
from iree_heur.support.files import read_text

FORMAT_VERSION = 1
BUILT_IN = ("upstream", "tuned")
Table = dict[str, Any]


class Layer(NamedTuple):
    """The tables of one file."""

    name: str
    tables: Table


@dataclass(frozen=True, eq=False)
class Policy:
    name: str
    source: str  # what `load_policy` takes to load it again, from any directory
    layers: tuple[Layer, ...]  # the base first
    steps: Steps
    _rules: dict[tuple[str, ...], Rules] = field(default_factory=dict, init=False, repr=False)

    def rules(self, target: Target) -> Rules:
        """A file beats its base; within a file, the narrower scope wins."""
        if target.scopes not in self._rules:
            merged: Table = {table: {} for table in Rules._fields}
            for layer in self.layers:
                for scope in target.scopes:
                    for table in Rules._fields:
                        _merge(merged[table], layer.tables.get(table, {}).get(scope, {}))
            try:
                self._rules[target.scopes] = schema.build(Rules, merged)
            except PolicyError as error:
                raise PolicyError(f"{self.name}, for {target.name}: {error}") from None
        return self._rules[target.scopes]

    def origin(self, target: Target, table: str, *keys: str) -> str | None:
        """Which file and table gave a value, as in `upstream [seeds.cdna4.gemm.large]`."""
        for layer in reversed(self.layers):
            for scope in reversed(target.scopes):
                node = layer.tables.get(table, {}).get(scope, {})
                for key in keys[:-1]:
                    node = node.get(key, {})
                if keys[-1] in node:
                    return f"{layer.name} [{'.'.join((table, scope, *keys[:-1]))}]"
        return None

    @cached_property
    def chips(self) -> dict[str, ChipFigures]:
        merged: Table = {}
        for layer in self.layers:
            _merge(merged, layer.tables.get("chips", {}))
        return {name: schema.build(ChipFigures, figures) for name, figures in merged.items()}

    def knows(self, scope: str) -> bool:
        return scope in (*ARCHITECTURES, *SKUS, *self.chips)

    def compiler_name(self, target_name: str) -> str:
        """The name under which IREE knows a target: the architecture of a chip defined here."""
        name = target_name.lower()
        figures = self.chips.get(name)
        if figures is None and name not in ARCHITECTURES + SKUS:  # lets any policy run on an h100
            figures = _built_in("tuned").chips.get(name)
        return figures.arch if figures and figures.arch else target_name

    def refit(self, target: Target) -> Target:
        """The target with this policy's figures for its chip."""
        figures = self.chips.get(target.name)
        if figures is None:
            return target
        known = target.chip or Chip(0)
        if not (figures.compute_units or known.compute_units):
            raise PolicyError(f"{self.name}: chips.{target.name}.compute_units is not set")
        chip = Chip(
            figures.compute_units or known.compute_units,
            figures.bandwidth_tbps or known.bandwidth_tbps,
            tuple(dict([*known.tflops, *figures.tflops.items()]).items()),
        )
        return replace(target, chip=chip)

    def extended(self, name: str, tables: Table, source: str = "") -> "Policy":
        """This policy under one more layer, which is checked."""
        try:
            _validate(tables, self)
        except PolicyError as error:
            raise PolicyError(f"{name}: {error}") from None
        return Policy(name, source, (*self.layers, Layer(name, tables)), self.steps)


def _merge(into: Table, table: Table) -> None:
    for key, value in table.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        else:
            into[key] = value


def load_policy(source: "str | Path | Policy") -> Policy:
    """A built-in policy by its name, or a `.toml` or `.py` file by its path."""
    return source if isinstance(source, Policy) else _load(str(source), ())


@cache
def _built_in(name: str) -> Policy:
    # Not validated here, to start quickly; a test does it.
    tables = tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text())
    layers = _built_in(tables["base"]).layers if "base" in tables else ()
    return Policy(name, name, (*layers, Layer(name, tables)), Steps())


def _load(source: str, derived: tuple[Path, ...]) -> Policy:
    """`derived` holds the files that are waiting for this one as their base."""
    if source in BUILT_IN:
        return _built_in(source)
    path = derived[-1].parent / source if derived else Path(source)
    where = f"{derived[-1]}: base: " if derived else ""
    if not path.is_file():
        hint = "" if path.suffix else f"; {suggestion(source, BUILT_IN)}"
        raise PolicyError(f"{where}no policy '{source}': not a built-in name or a file{hint}")
    if any(path.samefile(other) for other in derived):
        raise PolicyError(f"{where}'{source}' makes a cycle of bases")

    if path.suffix.lower() == ".py":
        from iree_heur.policy import python_steps

        namespace = python_steps.execute(path)
        tables = {"base": namespace.get("base", "upstream")}
    else:
        namespace, tables = None, _parse_toml(path)
    base = tables.get("base", "upstream")
    if not isinstance(base, str):
        raise PolicyError(f"{path}: base: expected a policy's name or path, got {base!r}")
    policy = _load(base, (*derived, path)).extended(str(path), tables, str(path.resolve()))
    if namespace is None:
        return policy
    return replace(policy, steps=python_steps.override(policy.steps, namespace, path))


def _parse_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise PolicyError(f"{path}: not valid TOML: {error}") from None


def _validate(tables: Table, base: Policy) -> None:
    if tables.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise PolicyError(
            f"version: {tables['version']!r} is not a policy format that this release reads "
            f"({FORMAT_VERSION})"
        )
    chips = tables.get("chips", {})
    schema.validate(dict[str, ChipFigures], chips, "chips")
    known = {*ARCHITECTURES, *SKUS, *base.chips}
    for name, figures in chips.items():
        _validate_chip(name, figures, known)
    scopes = {"default", *FAMILIES, *known, *chips}
    keys = ("base", "version", "chips", *Rules._fields)
    for table, scoped in tables.items():
        if table not in keys:
            raise PolicyError(f"{table}: unknown key; {suggestion(table, keys)}")
        if table not in Rules._fields:
            continue
        if not isinstance(scoped, dict):
            raise PolicyError(f"{table}: expected a table such as [{table}.default]")
        for scope, content in scoped.items():
            if scope not in scopes:
                hint = suggestion(scope, scopes)
                if not isinstance(content, dict) or scope in base.layers[0].tables[table].get(
                    "default", ()
                ):
                    hint = f"a scope comes first, as in {table}.default.{scope}"
                raise PolicyError(f"{table}.{scope}: unknown architecture or SKU; {hint}")
            schema.validate(Rules.__annotations__[table], content, f"{table}.{scope}")


def _validate_chip(name: str, figures: Table, known: set[str]) -> None:
    if name != name.lower():
        raise PolicyError(f"chips.{name}: names are in lower case; did you mean '{name.lower()}'?")
    arch = figures.get("arch")
    if arch is not None and arch not in ARCHITECTURES:
        hint = suggestion(arch, ARCHITECTURES)
        raise PolicyError(f"chips.{name}.arch: unknown architecture '{arch}'; {hint}")
    if name not in known and not {"arch", "compute_units"} <= figures.keys():
        raise PolicyError(
            f"chips.{name}: a new chip needs arch and compute_units; "
            f"for a known one, {suggestion(name, known)}"
        )
