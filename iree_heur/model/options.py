"""The compiler flags that steer selection. A field's name is its keyword in the Python API."""

from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
EMIT_CONSTRAINTS = "iree-codegen-emit-pipeline-constraints"
VERIFY_CONSTRAINTS = "iree-codegen-experimental-verify-pipeline-constraints"


def _flag(default: T, *names: str) -> T:
    """A switch if IREE's default is true or false, else a count. Any of the names sets it."""
    return field(default=default, metadata={"flags": names})


@dataclass(frozen=True, kw_only=True)
class Options:
    use_igemm: bool = _flag(True, "iree-codegen-llvmgpu-use-igemm")
    pad_convolution: bool = _flag(True, "iree-codegen-llvmgpu-igemm-pad-convolution")
    use_direct_convolution: bool = _flag(False, "iree-codegen-llvmgpu-use-direct-convolution")
    use_direct_load: bool = _flag(True, "iree-llvmgpu-use-direct-load")
    prefetch_num_stages: int | None = _flag(None, "iree-llvmgpu-prefetch-num-stages")
    add_tuner_attributes: bool = _flag(
        False,
        "iree-codegen-add-tuner-attributes",
        "iree-config-add-tuner-attributes",
        EMIT_CONSTRAINTS,
        VERIFY_CONSTRAINTS,
    )
    use_tile_and_fuse_matmul: bool = _flag(True, "iree-codegen-llvmgpu-use-tile-and-fuse-matmul")
    use_reduction_vector_distribution: bool = _flag(
        True, "iree-codegen-llvmgpu-use-reduction-vector-distribution"
    )
    outer_reduction_tile_and_fuse: bool = _flag(
        True, "iree-codegen-llvmgpu-enable-outer-reduction-tile-and-fuse"
    )
    test_tile_and_fuse_vectorize: bool = _flag(
        False, "iree-codegen-llvmgpu-test-tile-and-fuse-vectorize"
    )
    vectorize_pipeline: bool = _flag(False, "iree-codegen-llvmgpu-vectorize-pipeline")
    use_tile_and_fuse_convolution: bool = _flag(
        True, "iree-codegen-llvmgpu-use-tile-and-fuse-convolution"
    )
    use_vector_distribution: bool = _flag(True, "iree-codegen-llvmgpu-use-vector-distribution")
    matmul_c_matrix_threshold: int | None = _flag(
        None, "iree-codegen-llvmgpu-matmul-c-matrix-threshold"
    )
