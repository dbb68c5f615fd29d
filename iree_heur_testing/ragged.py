"""Seeded problems with dynamic or unaligned sizes, of the sizes that models have."""

from iree_heur.lab.inputs.attention import Attention
from iree_heur.lab.inputs.shapes import Conv, Matmul

WIDTHS = (256, 320, 384, 512, 576, 640, 768, 1024, 1280, 1536, 2048, 3072, 4096)
HEADS = (32, 40, 48, 64, 64, 64, 72, 80, 96, 128, 128, 160)
TYPES = ("f16", "f16", "bf16")


def _length(rng, most):
    """Tokens or pixels: any number, with the short ones as likely as the long ones."""
    return round(17 * (most / 17) ** rng.random())


def matmul(rng, scale=1):
    """Positions are in (batch, M, N, K). The dynamic ones and M have any size."""
    dynamic = rng.choice([(), (), (1,), (1,), (1,), (1,), (0,), (0, 1), (2,), (3,), (1, 3)])
    m, n, k = (
        _length(rng, 4096 // scale) if position in (1, *dynamic) else rng.choice(WIDTHS) // scale
        for position in (1, 2, 3)
    )
    batch = rng.randint(2, 16 // min(scale, 4)) if 0 in dynamic else 1
    layout = {"transpose_b": rng.random() < 0.6}
    if 3 in dynamic:  # as in a weight's gradient
        layout = {"transpose_a": rng.random() < 0.5}
    return Matmul(m, n, k, rng.choice(TYPES), batch=batch, dynamic=dynamic, **layout).checked()


def attention(rng, scale=1):
    """Positions are in (batch, heads, queries, keys)."""
    dynamic = rng.choice([(), (), (), (2, 3), (2, 3), (0, 2, 3), (0,), (2,), (3,)])
    queries = _length(rng, 2048 // scale)
    is_self = (2 in dynamic) == (3 in dynamic) and rng.random() < 0.75
    keys = queries if is_self else _length(rng, 2048 // scale)
    kv_heads, group = rng.choice([(8, 1), (12, 1), (16, 1), (32, 1), (8, 4), (3, 3), (2, 7)])
    kv_heads = max(kv_heads // scale, 1)
    return Attention(
        batch=rng.randint(1 + (0 in dynamic), max(8 // scale, 2)),
        heads=kv_heads * group,
        queries=queries,
        keys=keys,
        head_size=rng.choice(HEADS),
        dtype=rng.choice(TYPES),
        kv_heads=kv_heads,
        mask=rng.choice(["", "", "mask", "causal"]),
        dynamic=dynamic,
    ).checked()


def convolution(rng, scale=1):
    """A layer of a vision model, with a dynamic batch."""
    side, channels = rng.choice([(56, 64), (28, 128), (14, 256), (7, 512), (32, 320), (19, 96)])
    window, stride, filters = rng.choice([3, 3, 3, 1]), rng.choice([1, 1, 1, 2]), channels
    if rng.random() < 0.2:  # the first layer
        side, channels, (window, stride, filters) = 224, 3, rng.choice([(7, 2, 64), (16, 16, 768)])
    return Conv(
        batch=rng.randint(2, max(32 // scale, 3)),
        channels=max(channels // scale, 3),
        image=(max(side // min(scale, 2 + 2 * (side > 100)), 7),) * 2,
        filters=max(filters * rng.choice([1, 1, 2]) // scale, 16),
        window=(window,) * 2,
        padding=(window // 2 if stride < window else 0,) * 2,
        stride=(stride,) * 2,
        dilation=(1, 1),
        dtype=rng.choice(TYPES),
        layouts=rng.choice([("NSC", "SCN", "NSC"), ("NCS",) * 3]),
        dynamic=(0,),
    ).checked()


def idle_chip(rng, scale=1):
    """A deep sum with few results, or a decode step over a long cache."""
    depth, dtype = rng.randint(8, 24) * 1024 // scale, rng.choice(TYPES)
    if rng.random() < 0.5:
        m, n = rng.choice([1, 2, 5, 16, 40]), rng.choice(WIDTHS) // 4 // scale
        return Matmul(m, n, 2 * depth, dtype, transpose_b=rng.random() < 0.5).checked()
    mask = rng.choice(["", "mask"])
    return Attention(
        1, rng.randint(1, 4), 1, depth, rng.choice([64, 128]), dtype, mask=mask
    ).checked()


KINDS = {"matmul": matmul, "attention": attention, "convolution": convolution}


def _up(size):
    return -(-size // 64) * 64


def aligned(shape):
    """The next static shape whose lengths are multiples of 64, and whose head is a power of two."""
    shape = shape._replace(dynamic=())
    if isinstance(shape, Matmul):
        return shape._replace(m=_up(shape.m), n=_up(shape.n), k=_up(shape.k))
    if isinstance(shape, Attention):
        head = 1 << (shape.head_size - 1).bit_length()
        return shape._replace(queries=_up(shape.queries), keys=_up(shape.keys), head_size=head)
    return shape


def at_size(shape, size):
    """With that size for its dynamic lengths; or for its batch, if nothing else is dynamic."""
    fields = {
        Matmul: ("batch", "m", "n", "k"),
        Attention: ("batch", "heads", "queries", "keys"),
        Conv: ("batch",),
    }[type(shape)]
    positions = [position for position in shape.dynamic if position] or shape.dynamic
    return shape._replace(**{fields[position]: size for position in positions})
