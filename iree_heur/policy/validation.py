"""Checks one file's tables: their names, their scopes and their values."""

from collections.abc import Iterable
from typing import Any

from iree_heur.heuristics.stock.order import namespaces
from iree_heur.heuristics.tables import ChipFigures, RewriteKeys, Tables
from iree_heur.model.target import ARCHITECTURES, FAMILIES, NVIDIA, SKUS
from iree_heur.policy import schema
from iree_heur.policy.policy import Table, built_in
from iree_heur.support.errors import PolicyError, suggestion
from iree_heur.toolchain import targets

FORMAT_VERSION = 1
_UNSCOPED = ("base", "version", "chips")


def validate(tables: Table, base_chips: Iterable[str]) -> None:
    if tables.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise PolicyError(
            f"version: {tables['version']!r} is not a policy format that this release reads "
            f"({FORMAT_VERSION})"
        )
    chips = tables.get("chips", {})
    schema.validate(dict[str, ChipFigures], chips, "chips")
    known = {*ARCHITECTURES, *SKUS, *base_chips}
    for name, figures in chips.items():
        _validate_chip(name, figures, known)
    for name, scoped in tables.items():
        if name not in _UNSCOPED:
            _validate_table(name, scoped, {"default", NVIDIA, *FAMILIES, *known, *chips})


def _kind(name: str) -> Any:
    if name == "profile":
        from iree_heur.policy.profile import ProfileTable

        return ProfileTable
    if name == "rewrite":
        return RewriteKeys
    if name in Tables._fields:  # without loading every strategy
        return Tables.__annotations__[name]
    if name and name in namespaces():
        return namespaces()[name].table
    names = (*_UNSCOPED, "profile", "rewrite", *Tables._fields, *filter(None, namespaces()))
    raise PolicyError(f"{name}: unknown key; {suggestion(name, names)}")


def _validate_table(name: str, scoped: object, scopes: set[str]) -> None:
    kind = schema.with_rule_keys(name, _kind(name))
    if not isinstance(scoped, dict):
        raise PolicyError(f"{name}: expected a table such as [{name}.default]")
    for scope, content in scoped.items():
        if scope not in scopes and not targets.is_own_name(scope):
            hint = suggestion(scope, scopes)
            listed = built_in("upstream").layers[0].tables.get(name, {}).get("default", ())
            keys = {*listed, *getattr(kind, "_fields", ())}
            if not isinstance(content, dict) or scope in keys:
                hint = f"a scope comes first, as in {name}.default.{scope}"
            raise PolicyError(f"{name}.{scope}: unknown architecture or SKU; {hint}")
        schema.validate(kind, content, f"{name}.{scope}")


def _validate_chip(name: str, figures: Table, known: set[str]) -> None:
    if name != name.lower():
        raise PolicyError(f"chips.{name}: names are in lower case; did you mean '{name.lower()}'?")
    arch = figures.get("arch")
    if (
        arch is not None
        and arch not in ARCHITECTURES
        and (arch in SKUS or not targets.is_own_name(arch))
    ):
        hint = suggestion(arch, ARCHITECTURES)
        raise PolicyError(f"chips.{name}.arch: unknown architecture '{arch}'; {hint}")
    is_complete = {"arch", "compute_units"} <= figures.keys()
    if not (name in known or is_complete or targets.is_own_name(name)):
        raise PolicyError(
            f"chips.{name}: a new chip needs arch and compute_units; "
            f"for a known one, {suggestion(name, known)}"
        )
