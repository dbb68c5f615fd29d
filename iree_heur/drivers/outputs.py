"""Keeps a compiler's `-o` off the files that its command line reads."""

from collections.abc import Sequence

from iree_heur.policy.policy import BUILT_IN, Policy
from iree_heur.support import files
from iree_heur.toolchain import flag_files
from iree_heur.toolchain.flags import CommandLine


def check_files(arguments: Sequence[str], line: CommandLine, policy: Policy) -> None:
    """Before any work. The program itself is left to the caller: some tools rewrite it."""
    output = line.value("o", "-")
    files.check_writable(output)
    layers = [layer.name for layer in policy.layers if layer.name not in BUILT_IN]
    responses = [word[1:] for word in arguments if word.startswith("@")]
    files.check_distinct(output, [*layers, *responses])
    flag_files.check(line, output)
