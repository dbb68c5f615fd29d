"""Seeded programs with one attention: `realistic` as models hold them, `program` in every form."""

from dataclasses import dataclass, field

from support import generate
from support.builder import Program, Tensor

HEAD_SIZES = [32, 40, 48, 64, 64, 64, 72, 80, 96, 128, 128, 128, 160, 192, 256]
ALIGNED = [32, 64, 128, 256, 384, 512, 576, 1024, 2048, 4096, 8192]
UNALIGNED = [49, 50, 77, 197, 257, 300, 577, 729, 1370, 1500]


@dataclass
class Attention:
    """Loops have names; `sizes` lists them in order. A size is a number or "?"."""

    sizes: dict
    query: list
    key: list
    value: list
    result: list
    types: tuple = ("f16", "f16", "f16")
    result_type: str = "f16"
    mask: list | None = None
    mask_type: str = "i1"
    assumed: dict = field(default_factory=dict)  # a known factor of a dynamic size

    def text(self):
        """In the generic form, which every release parses."""
        p = Program(self.sizes, self.assumed)
        pairs = zip((self.query, self.key, self.value), self.types, strict=True)
        operands = [p.argument(axes, element) for axes, element in pairs]
        scale = "f32" if self.types[0].startswith("f8") else self.types[0]
        operands.append(Tensor(p.constant(0.125, scale), [], scale, scale))
        if self.mask:
            operands.append(p.argument(self.mask, self.mask_type))
        operands.append(p.empty(self.result, self.result_type))
        loops = ", ".join(self.sizes)
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(t.axes)})>" for t in operands)
        names, types = ", ".join(t.name for t in operands), [t.type for t in operands]
        op = (
            f'"iree_linalg_ext.attention"({names}) <{{indexing_maps = [{maps}]}}> ({{\n'
            "^bb0(%score: f32): iree_linalg_ext.yield %score : f32\n"
            f"}}) : ({', '.join(types)}) -> {types[-1]}"
        )
        return p.text(p.add(op, self.result, self.result_type))


def _lengths(rng):
    """Of the queries and of the keys."""
    kind = rng.random()
    if kind < 0.4:
        return (rng.choice(ALIGNED),) * 2
    if kind < 0.55:
        return (rng.choice(UNALIGNED),) * 2
    if kind < 0.7:  # cross attention, or a chunk of a prompt
        return rng.choice([16, *ALIGNED]), rng.choice(ALIGNED + UNALIGNED)
    if kind < 0.97:  # decoding, perhaps of a few guessed tokens
        return rng.choice([1, 1, 1, 1, 2, 4, 8]), rng.choice([*ALIGNED, *ALIGNED, *UNALIGNED, "?"])
    return "?", "?"


def realistic_attention(rng):
    queries, keys = _lengths(rng)
    head = rng.choice(HEAD_SIZES)
    sizes = {"b": rng.choice([1, 1, 2, 4, 8]), "h": rng.choice([4, 8, 12, 16, 20, 32])}
    if rng.random() < (0.7 if queries in (1, 2, 4, 8) else 0.25):
        sizes |= {"h": rng.choice([2, 4, 8]), "g": rng.choice([2, 3, 4, 4, 7, 8, 8, 16])}
    rows = [*sizes, "m"]
    sizes |= {"m": queries, "n": head, "d": head, "c": keys}
    if head == 192 and rng.random() < 0.5:  # latent attention's values are narrower
        sizes["n"] = 128
    element = rng.choice(["f16"] * 6 + ["bf16"] * 3 + ["f32"])
    value = ["b", "h", "n", "c"] if rng.random() < 0.15 else ["b", "h", "c", "n"]
    op = Attention(
        sizes=sizes,
        query=[*rows, "d"],
        key=["b", "h", "c", "d"],
        value=value,
        result=[*rows, "n"],
        types=(element,) * 3,
        result_type=element,
    )
    if rng.random() < 0.4:
        op.mask = rng.choice([["m", "c"], ["b", "m", "c"], [*rows, "c"]])
        op.mask_type = rng.choice(["i1", element])
    op.assumed = dict.fromkeys("mc", rng.choice([0, 16, 32, 64]))  # as a paged cache has
    return op


def _shuffled(rng, axes, chance):
    return rng.sample(axes, len(axes)) if rng.random() < chance else axes


def _size(rng):
    if rng.random() < 0.75:
        return rng.choice([8, 16, 16, 32, 32, 64, 64, 128]) * rng.choice(
            [1, 1, 1, 2, 2, 3, 4, 5, 8]
        )
    return min(generate.size(rng), 20000)


def any_attention(rng):
    """Any number of loops in each role, in any order, of any size and type."""
    counts = {"b": rng.choice([0, 1, 1, 2]), "m": rng.choice([1, 1, 2, 3])}
    counts |= {role: rng.choice([1, 1, 1, 1, 1, 2]) for role in "ndc"}
    roles = {role: [f"{role}{i}" for i in range(count)] for role, count in counts.items()}
    b, m, n, d, c = roles.values()
    names = _shuffled(rng, b + m + n + d + c, 0.2)
    sizes = {name: generate.small_size(rng) for name in names}
    sizes |= {loops[-1]: _size(rng) for loops in (m, n, d, c)}
    if rng.random() < 0.15:
        sizes[m[-1]] = rng.choice([1, 2, 4, 8, 8, 24])
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
        sizes[rng.choice(b + m + c + m[:-1] + c[:-1] + names)] = "?"
    element = rng.choice(["f16"] * 5 + ["bf16", "bf16", "f32", "f8E4M3FNUZ", "f8E4M3FN", "f8E5M2"])
    values = rng.choice(["f16", "bf16", "f32"]) if rng.random() < 0.05 else element
    op = Attention(
        sizes=sizes,
        query=_shuffled(rng, b + m + d, 0.15),
        key=_shuffled(rng, b + c + d, 0.15),
        value=_shuffled(rng, b + (n + c if rng.random() < 0.3 else c + n), 0.1),
        result=_shuffled(rng, b + m + n, 0.1),
        types=(element, element, values),
        result_type="f32" if element.startswith("f8") else element,
    )
    if rng.random() < 0.3:
        op.mask, op.mask_type = rng.choice([m + c, b + m + c]), rng.choice(["i1", op.result_type])
    op.assumed = {name: rng.choice([0, 0, 4, 16, 32, 64]) for name in m + c}
    return op


def realistic(rng):
    """For measuring the health of kernels."""
    return realistic_attention(rng).text()


def program(rng):
    return (realistic_attention if rng.random() < 0.3 else any_attention)(rng).text()


def selection_flags(rng):
    flags = ["--iree-codegen-llvmgpu-use-vector-distribution=false"] if rng.random() < 0.05 else []
    return [*flags, f"--iree-codegen-add-tuner-attributes={int(rng.random() < 0.1)}"]
