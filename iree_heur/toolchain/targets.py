"""Asks the installed compiler what a target's name stands for."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from iree_heur.model.target import ARCHITECTURES, SKUS
from iree_heur.support.errors import HeurError, suggestion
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


def is_own_name(name: str) -> bool:
    """Whether the compiler knows a target that calls itself so: `gfx1102`, but not `ampere`."""
    text = lookup(name) if re.fullmatch(r"[\w-]+", name) else None
    # Those that only Vulkan serves leave their `arch` empty.
    return text is not None and (f'"{name}"' in text or name.startswith("gfx"))


def describe(name: str, other_names: Iterable[str] = ()) -> str:
    text = lookup(name)
    if text is None:
        names = {*ARCHITECTURES, *SKUS, *other_names} - {name}
        raise HeurError(f"unknown target '{name}'; {suggestion(name, names)}")
    return text


def with_backend(name: str, compiled_as: Mapping[str, str]) -> str:
    """Stock wants a backend after a SKU, and does not know the chips in `compiled_as`."""
    bare, backend = bare_name(name), name.partition("@")[2]
    known = compiled_as.get(bare, bare)
    is_nvidia = 'arch = "sm_' in describe(known, compiled_as)
    if backend in ("hip", "rocm", "cuda") and is_nvidia != (backend == "cuda"):
        raise HeurError(f"{bare} is not a {backend} target")
    if not backend and not re.match("adreno|apple|valhall|videocore", known):
        backend = "cuda" if is_nvidia else "hip"
    features = "".join(name.partition("@")[0].partition(":")[1:])
    return f"{known}{features}@{backend}".removesuffix("@")


def compile_flags(name: str, compiled_as: Mapping[str, str]) -> list[str]:
    """What makes iree-compile target a chip."""
    known, _, backend = with_backend(name, compiled_as).partition("@")
    if backend not in ("hip", "rocm", "cuda"):
        raise HeurError(f"{name} is not a HIP or CUDA target")
    device, flag = ("cuda", "cuda") if backend == "cuda" else ("hip", "rocm")
    return [f"--iree-hal-target-device={device}", f"--iree-{flag}-target={bare_name(known)}"]
