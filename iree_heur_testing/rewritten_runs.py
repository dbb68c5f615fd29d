"""Runs a rewritten program on the emulator, against the unchanged one on llvm-cpu."""

import json

import numpy as np

from iree_heur_testing.run import heur

# By rule, a program with one length, or several that are equal. The last two rules need a static
# one that is deep enough, so their length is the number of rows or of queries.
PROGRAMS = {
    "pad_lengths": "attention 1x2x?{0}x?{0}x32",
    "pad_lengths with a mask": "attention 1x2x?{0}x?{0}x32 mask",
    "pad_head": "attention 1x2x?{0}x?{0}x40 kv1 causal",
    "im2col": "conv ?{0}x4x4x16 by 32x3x3 p1 NCHW/FCHW/NCHW",
    "im2col with many filters": "conv ?{0}x4x4x16 by 160x3x3 p1",
    "pad_depth": "?{0}x40x?{0}",
    "pad_depth with a copy": "?{0}x48x?333 tA",
    "pad_rows": "?{0}x?700x320",
    "split_reduction": "{0}x16x4096 tB",
    "split_keys": "attention 1x1x{0}x2048x32 mask",
}
# What a mask has where it hides a key. Exports from transformers have the least finite number.
HIDDEN = {"false": False, "minus infinity": -np.inf, "least": np.finfo(np.float16).min}


def outcome(shape, target, *options, status=0):
    arguments = shape, "-t", target, "-p", "tuned", "--compare", "--json", *options
    return json.loads(heur("run", *arguments, status=status).stdout)


def with_hidden_rows(queries, keys, hidden, directory, dynamic=""):
    """An attention and its options. Its mask hides whole rows, and half of some others."""
    is_boolean = hidden == "false"
    mask = np.full((queries, keys), is_boolean, bool if is_boolean else np.float16)
    mask[::3] = mask[1::3, : keys // 2] = HIDDEN[hidden]
    np.save(path := directory / "mask.npy", mask if is_boolean else mask[None])
    sizes = f"{dynamic}{queries}x{dynamic}{keys}"
    shape = f"attention 1x1x{sizes}x32 {'causal' if is_boolean else 'mask'}"
    inputs = f"1x1x1x{queries}x32xf16", *[f"1x1x{keys}x32xf16"] * 2, f"@{path}"
    # Beside such a number a score keeps only 7 bits after the point, so stock's own MMA kernels
    # are a few percent off in those rows. A padded key that counted would show far more.
    tolerance = ["--tolerance=0.05"] * (hidden == "least")
    return shape, *(f"--input={spelled}" for spelled in inputs), *tolerance
