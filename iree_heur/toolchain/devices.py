"""Whether a device is the chip that kernels are compiled for."""

import re
from typing import NamedTuple

from iree_heur.model.target import SKUS, Target


class Device(NamedTuple):
    """As the runtime's driver describes it. Empty where it says nothing."""

    name: str = ""
    details: str = ""  # lines such as `- gpu-arch-name: gfx942:sramecc+:xnack-`

    def detail(self, key: str) -> str:
        found = re.search(rf"^- {key}: ([\w.]+)", self.details, re.MULTILINE)
        return found[1] if found else ""


def is_cpu(uri: str) -> bool:
    return uri.startswith("local")


def mismatch(uri: str, device: Device, target: Target, name: str) -> str | None:
    """Why its times would be filed under the wrong chip. `name` is the target as it was given."""
    if is_cpu(uri):
        return None
    if uri.startswith("hip" if target.is_nvidia else "cuda"):
        return f"its driver is not for {name}"
    arch = device.detail("gpu-arch-name")
    if arch and arch != target.arch:
        return f"it is a {arch}, and {name} is {target.arch}"
    chip = _chip(device.name, name)
    if name != target.arch and chip and chip != name:
        return f"it is '{device.name}', not {name}"
    return None


def is_confirmed(device: Device, target: Target, name: str) -> bool:
    if name != target.arch:
        return _chip(device.name, name) == name
    capability = device.detail("gpu-compute-capability").replace(".", "")
    return name in (device.detail("gpu-arch-name"), f"sm_{capability}")


def _chip(device_name: str, expected: str) -> str:
    """The longest chip name in it, since `rx9070` is a part of `rx9070xt`."""
    spelled = re.sub(r"[^a-z\d]", "", device_name.lower())
    known = (*SKUS, "h100", "h200", expected)
    return max((each for each in known if each.replace("-", "") in spelled), key=len, default="")
