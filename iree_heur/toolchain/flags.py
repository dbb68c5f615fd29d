"""LLVM-style command lines, and the flags among them that steer selection."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iree_heur.model.problem import Options
from iree_heur.support.errors import HeurError
from iree_heur.support.files import read_text
from iree_heur.toolchain import native

STOCK_SELECT = "iree-llvmgpu-select-lowering-strategy"
_SWITCHES = {
    "iree-codegen-llvmgpu-use-tile-and-fuse-matmul": "matmul",
    "iree-codegen-llvmgpu-use-igemm": "igemm",
    "iree-codegen-llvmgpu-igemm-pad-convolution": "pad_conv",
    "iree-codegen-llvmgpu-use-direct-convolution": "direct_conv",
    "iree-llvmgpu-use-direct-load": "direct_load",
}
_PREFETCH = "iree-llvmgpu-prefetch-num-stages"
_EMIT_CONSTRAINTS = "iree-codegen-emit-pipeline-constraints"
_VERIFY_CONSTRAINTS = "iree-codegen-experimental-verify-pipeline-constraints"
_MARKING = (
    "iree-codegen-add-tuner-attributes",
    "iree-config-add-tuner-attributes",
    _EMIT_CONSTRAINTS,
    _VERIFY_CONSTRAINTS,
)
_TRUE, _FALSE = (None, "", "true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0")


class Flag(NamedTuple):
    name: str
    value: str | None = None

    def __str__(self) -> str:
        dashes = "-" if len(self.name) == 1 else "--"
        return dashes + self.name + ("" if self.value is None else f"={self.value}")


class CommandLine(NamedTuple):
    flags: tuple[Flag, ...]
    inputs: tuple[str, ...]

    def has(self, *names: str) -> bool:
        return any(flag.name in names for flag in self.flags)

    def value(self, name: str, default: str = "") -> str:
        """The last value given, as in LLVM."""
        values = [flag.value for flag in self.flags if flag.name == name]
        return (values[-1] or "") if values else default

    def switch(self, name: str, default: bool = False) -> bool:
        if not self.has(name):
            return default
        if self.value(name) not in _TRUE + _FALSE:
            raise HeurError(f"--{name} takes true or false, not '{self.value(name)}'")
        return self.value(name) in _TRUE

    def without(self, *names: str) -> "CommandLine":
        return self._replace(flags=tuple(f for f in self.flags if f.name not in names))

    def with_flag(self, name: str, value: str | None = None) -> "CommandLine":
        return self._replace(flags=(*self.without(name).flags, Flag(name, value)))

    def spelled(self) -> list[str]:
        """The flags alone, as arguments."""
        return [str(flag) for flag in self.flags]


def parse(arguments: Sequence[str], tool: str, valued: Iterable[str] = ()) -> CommandLine:
    """`valued` names options that take a value, beyond the tool's own."""
    words = _expand_response_files(arguments)
    known = {"o", "pass-pipeline", *valued}
    flags: list[Flag] = []
    inputs: list[str] = []
    while words:
        word = words.pop(0)
        name, equals, value = word.lstrip("-").partition("=")
        if word == "--":
            inputs, words = inputs + words, []
        elif word == "-" or not word.startswith("-"):
            inputs.append(word)
        elif equals:
            flags.append(Flag(name, value))
        elif name in known or _takes_next(name, words, inputs, tool):
            if not words:
                raise HeurError(f"{word} needs a value")
            flags.append(Flag(name, words.pop(0)))
        else:
            flags.append(Flag(name))
    return CommandLine(tuple(flags), tuple(inputs))


def _takes_next(name: str, words: list[str], inputs: list[str], tool: str) -> bool:
    if not words or words[0].startswith("-"):
        return False
    # Asking the tool costs a process, and `--switch input.mlir` is the common case.
    if not inputs and words[0].endswith(".mlir") and all(w.startswith("-") for w in words[1:]):
        return False
    return native.options(tool).get(name, False)


def _expand_response_files(arguments: Sequence[str]) -> list[str]:
    words = []
    for word in arguments:
        try:
            words += shlex.split(read_text(word[1:])) if word.startswith("@") else [word]
        except ValueError as error:
            raise HeurError(f"{word[1:]}: {error}") from None
    if nested := [word for word in words if word.startswith("@")]:
        raise HeurError(f"a response file may not name another ({nested[0]})")
    return words


def constraint_passes(line: CommandLine) -> list[str]:
    """The function passes that follow selection in IREE's configuration pipeline."""
    verifies = line.switch(_VERIFY_CONSTRAINTS)
    passes = ["iree-codegen-insert-smt-constraints"] * (verifies or line.switch(_EMIT_CONSTRAINTS))
    return passes + ["iree-codegen-verify-smt-constraints"] * verifies


def selection_options(line: CommandLine) -> Options:
    switches = {
        field: line.switch(flag, Options._field_defaults[field])
        for flag, field in _SWITCHES.items()
    }
    stages = line.value(_PREFETCH)
    if line.has(_PREFETCH) and not (stages.isdecimal() and int(stages) < 2**31):
        raise HeurError(f"--{_PREFETCH} takes a whole number, not '{stages}'")
    return Options(
        **switches,
        prefetch_stages=int(stages) if stages else None,
        mark_root=any(map(line.switch, _MARKING)),
    )
