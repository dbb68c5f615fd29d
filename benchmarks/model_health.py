"""`check` on every dispatch of public models, under `tuned` and under `upstream`.

python benchmarks/model_health.py DIRECTORY [--model NAME] [--target NAME] [--f16] [CHECK-OPTION...]

DIRECTORY is that of models.py, which imports the models. Exits with 1 if `tuned` has a finding.
"""

import argparse
import json
import os
import subprocess
import sys

from measure import BIN
from models import MODELS, TO_F16, imported

PUBLIC = ("minilm-static", "resnet50", "mobilenet-v2", "distilgpt2")
TARGETS = ("mi355x", "mi300x", "rx9070xt", "gfx1100", "gfx1151")


def checked(name, target, options):
    """Stock's rows and `tuned`'s."""
    command = [BIN / "iree-heur", "check", imported(name), "--target", target, "--json"]
    command += ["--policy", "upstream", "--policy", "tuned", *options]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if not result.stdout:
        sys.exit(f"check ended with status {result.returncode} on {name} for {target}")
    rows = json.loads(result.stdout)
    return rows[::2], rows[1::2]


def is_healthy(name, target, options):
    stock, tuned = checked(name, target, options)
    keys = ("lowering_config", "translation_info")
    pairs = list(zip(stock, tuned, strict=True))
    changed = sum(any(before[key] != after[key] for key in keys) for before, after in pairs)
    findings = [sum(bool(row["finding"]) for row in rows) for rows in (stock, tuned)]
    counts = f"{len(tuned)} dispatches, {changed} changed"
    print(f"{name} {target}: {counts}; findings: stock {findings[0]}, tuned {findings[1]}")
    for row in (row for pair in pairs for row in pair if row["finding"]):
        print(f"  {row['policy']}: {row['name']}, {row['config']}: {row['finding']}")
    sys.stdout.flush()
    return findings[1] == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("directory")
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--target", action="append")
    parser.add_argument("--f16", action="store_true", help="demote the models' f32")
    options, rest = parser.parse_known_args()
    if options.f16:
        rest.append(TO_F16)
    os.makedirs(options.directory, exist_ok=True)
    os.chdir(options.directory)
    pairs = [(m, t) for t in options.target or TARGETS for m in options.model or PUBLIC]
    return int(False in [is_healthy(*pair, rest) for pair in pairs])


if __name__ == "__main__":
    sys.exit(main())
