"""iree-heur-opt against iree-opt, on every RUN line of IREE's tests.

python benchmarks/drop_in.py DIRECTORY...
"""

import re
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from iree_heur.lab.commands import run_lines
from iree_heur.toolchain import native

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import drop_in


def main(directories):
    counts = Counter()
    for run_line in run_lines.find(directories, re.compile("iree-opt")):
        if run_lines.without_not(run_line.commands[0])[0] != "iree-opt":
            print(f"not iree-opt: {run_line.path.name}:{run_line.line}")
            continue
        differences, by_stock, by_python = drop_in.compare(run_line)
        counts.update(lines=1, differ=bool(differences), mma=by_stock, by_python=by_python)
        if differences or by_stock != by_python:
            print(f"{run_line.path.name}:{run_line.line}: {differences}, {by_python} of {by_stock}")
    print(f"IREE {native.compiler_version()}: {dict(counts)}")


if __name__ == "__main__":
    directories = [str(Path(each).resolve()) for each in sys.argv[1:]]
    with TemporaryDirectory() as scratch, chdir(scratch):  # some lines write files
        main(directories)
