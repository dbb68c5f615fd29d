"""Built-in lists, worked out from the dimensions of public models."""

from collections.abc import Callable, Iterator

from iree_heur.lab.inputs.attention import Attention
from iree_heur.lab.inputs.elements import SCALED
from iree_heur.lab.inputs.reading import Entry
from iree_heur.lab.inputs.shapes import Conv, Matmul

# Hidden size, width of the keys, width of the MLP, vocabulary.
_LLMS = {
    "llama3-8b": (4096, 1024, 14336, 128256),
    "llama3-70b": (8192, 1024, 28672, 128256),
    "qwen2.5-7b": (3584, 512, 18944, 152064),
}

_HEAD_SIZE = 128
_CACHED_TOKENS = 4096  # that a decode step attends to


def _attention(name: str, shape: Attention, dtype: str) -> Entry:
    """A model with integer or block-scaled weights keeps its attention in f16."""
    is_quantized = dtype in SCALED or dtype.startswith("i")
    return Entry(name, shape._replace(dtype="f16" if is_quantized else dtype))


def _linear(name: str, tokens: int, outputs: int, inputs: int, dtype: str) -> Entry:
    return Entry(name, Matmul(tokens, outputs, inputs, dtype, transpose_b=True))


def _conv(
    name: str,
    batch: int,
    side: int,
    channels: int,
    filters: int,
    window: int,
    dtype: str,
    stride: int = 1,
) -> Entry:
    spatial = [(value, value) for value in (window, window // 2, stride, 1)]
    return Entry(name, Conv(batch, channels, (side, side), filters, *spatial, dtype))  # type: ignore[call-arg, arg-type]


def _llm(token_counts: tuple[int, ...], dtype: str, decodes: bool) -> Iterator[Entry]:
    for model, (hidden, keys, mlp, vocabulary) in _LLMS.items():
        layers = {
            "qkv": (hidden + 2 * keys, hidden),
            "out": (hidden, hidden),
            "up": (mlp, hidden),
            "down": (hidden, mlp),
        } | ({"head": (vocabulary, hidden)} if decodes else {})
        for tokens in token_counts:
            for layer, sizes in layers.items():
                yield _linear(f"{model} {layer}", tokens, *sizes, dtype)
            heads, kv_heads = hidden // _HEAD_SIZE, keys // _HEAD_SIZE
            if decodes:
                shape = Attention(tokens, heads, 1, _CACHED_TOKENS, _HEAD_SIZE, kv_heads=kv_heads)
            else:
                shape = Attention(
                    1, heads, tokens, tokens, _HEAD_SIZE, kv_heads=kv_heads, mask="causal"
                )
            yield _attention(f"{model} attention", shape, dtype)


def _diffusion(dtype: str) -> Iterator[Entry]:
    """SDXL's UNet on a 1024x1024 image with guidance: two latents of 128x128, 77 text tokens."""
    for width, side in ((640, 64), (1280, 32)):
        tokens = 2 * side * side
        yield _linear("sdxl attention", tokens, width, width, dtype)
        yield _linear("sdxl text", 2 * 77, width, 2048, dtype)
        yield _linear("sdxl geglu", tokens, 8 * width, width, dtype)
        yield _linear("sdxl down", tokens, width, 4 * width, dtype)
        for kind, keys in (("self", side * side), ("cross", 77)):
            shape = Attention(
                batch=2, heads=width // 64, queries=side * side, keys=keys, head_size=64
            )
            yield _attention(f"sdxl {kind}-attention", shape, dtype)
    yield _conv("sdxl input", 2, 128, 4, 320, 3, dtype)
    for width, side in ((320, 128), (640, 64), (1280, 32)):
        yield _conv("sdxl resnet", 2, side, width, width, 3, dtype)
        yield _conv("sdxl skip", 2, side, 2 * width, width, 3, dtype)


def _cnn(dtype: str) -> Iterator[Entry]:
    """ResNet-50 on 32 images, with the gradients of its 3x3 layers."""
    yield _conv("resnet50 stem", 32, 224, 3, 64, 7, dtype, stride=2)
    for stage, (width, side) in enumerate(((64, 56), (128, 28), (256, 14), (512, 7)), 1):
        name = f"resnet50 stage{stage}"
        yield _conv(f"{name} reduce", 32, side, 4 * width, width, 1, dtype)
        yield _conv(f"{name} expand", 32, side, width, 4 * width, 1, dtype)
        if stage > 1:
            yield _conv(f"{name} stride", 32, 2 * side, width, width, 3, dtype, stride=2)
        middle = _conv(f"{name} 3x3", 32, side, width, width, 3, dtype)
        assert isinstance(middle.shape, Conv)
        yield middle
        yield middle._replace(shape=middle.shape._replace(direction="data"))
        yield middle._replace(shape=middle.shape._replace(direction="weights"))
    yield _linear("resnet50 classifier", 32, 1000, 2048, dtype)


SUITES: dict[str, Callable[[str], Iterator[Entry]]] = {
    "llm-prefill": lambda dtype: _llm((512, 4096), dtype, decodes=False),
    "llm-decode": lambda dtype: _llm((1, 8, 64), dtype, decodes=True),
    "diffusion": _diffusion,
    "cnn": _cnn,
    "squares": lambda dtype: (Entry("", Matmul(*(2**n,) * 3, dtype)) for n in range(7, 15)),
}
