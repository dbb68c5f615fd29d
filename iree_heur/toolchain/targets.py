"""Asks the installed compiler what a target's name stands for."""

from functools import cache

from iree_heur.core.errors import HeurError, suggestion
from iree_heur.core.target import ARCHITECTURES, SKUS
from iree_heur.toolchain import native

# The Vulkan backend knows every vendor's names, and rejects an unknown one without crashing.
_RESOLVE = (
    "--pass-pipeline=builtin.module(iree-hal-assign-target-devices{targetDevices=vulkan},"
    "iree-hal-materialize-target-devices,iree-hal-resolve-device-aliases)"
)


def bare_name(name: str) -> str:
    """`gfx942` from `gfx942:+sramecc@hip`."""
    return name.partition("@")[0].partition(":")[0].strip().lower()


@cache
def lookup(name: str) -> str | None:
    """The printed `#iree_gpu.target` of a bare name; None if the compiler does not know it."""
    result = native.run("iree-opt", [f"--iree-vulkan-target={name}", _RESOLVE])
    text = result.stdout.decode()
    start = text.find("#iree_gpu.target<")
    return text[start:].partition("\n")[0] if name and start >= 0 else None


def describe(name: str, other_names: tuple[str, ...] = ()) -> str:
    text = lookup(name)
    if text is None:
        names = {*ARCHITECTURES, *SKUS, *other_names} - {name}
        raise HeurError(f"unknown target '{name}'; {suggestion(name, names)}")
    return text
