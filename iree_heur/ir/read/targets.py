"""Reads `#iree_gpu.target`. The bindings expose only part of it, so this reads its printed form."""

import re
from functools import cache

from iree.compiler import ir

from iree_heur.ir.private import gpu, session
from iree_heur.model.target import SKUS, Chip, Intrinsic, Target, ThreadLayout
from iree_heur.policy.loading import Policy
from iree_heur.toolchain import targets

_SCALED = (
    r"<(intrinsic = (\w+), lhs_elem_type = (\w+), rhs_elem_type = (\w+), acc_elem_type = (\w+))>"
)


def named_target(name: str, policy: Policy) -> Target:
    """An architecture, a SKU, or a chip that the policy defines."""
    bare = targets.bare_name(name)
    text = targets.describe(policy.compiler_name(bare), tuple(policy.chips))
    # A family such as rdna4 is no architecture to the HIP backend, which leaves `arch` empty.
    text = re.sub(r'arch = "rdna\d"', 'arch = ""', text)
    return parse_target(text, bare if bare in SKUS or policy.compiler_name(bare) != bare else "")


@cache
def parse_target(text: str, sku: str = "") -> Target:
    """`sku` is the user's name for the chip: NVIDIA's print none."""

    def field(key: str, pattern: str = r"\d+") -> str:
        match = re.search(rf'\b{key} = [\["{{]?({pattern})', text)
        return match[1] if match else ""

    def numbers(key: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", field(key, r"[\d, ]+"))))

    chip = None
    if units := field("wgp_count"):
        rates = re.findall(r"(\w+) = ([\d.e+-]+)", field("perf_tflops", "[^}]*"))
        bandwidth = float(field("memory_bandwidth_tbps", r"[\d.e+-]+") or 0)
        chip = Chip(int(units), bandwidth, tuple((kind, float(rate)) for kind, rate in rates))
    names = re.findall(r"<(\w+)>", field("mma", r"[^\]]*"))
    return Target(
        arch=field("arch", r'[^"]*'),
        sku=sku or field("sku", r'[^"]*'),
        chip=chip,
        subgroup_size=min(numbers("subgroup_size_choices")),
        max_threads=int(field("max_thread_count_per_workgroup")),
        shared_bytes=int(field("max_workgroup_memory_bytes")),
        intrinsics=tuple(each for name in names for each in _with_sparse_forms(name)),
        scaled_intrinsics=tuple(_scaled(*groups) for groups in re.findall(_SCALED, text)),
        dma_bits=numbers("dma_sizes"),
        shared_banks=int(field("workgroup_memory_bank_count") or 0),
        load_bits=int(field("max_load_instruction_bits") or 0),
        simds=int(field("simds_per_wgp") or 0),
        register_bits=int(field("vgpr_space_bits") or 0),
    )


@cache
def _with_sparse_forms(name: str) -> tuple[Intrinsic, ...]:
    if name.startswith("NV_WMMA"):  # TileAndFuse cannot distribute these
        return ()
    with session().context:
        mma = gpu.MMAAttr(ir.Attribute.parse(f"#iree_gpu.mma_layout<{name}>"))
        found = [_intrinsic(name, mma, ir.Attribute.parse(f"#iree_gpu<mma_intrinsic {name}>"))]
        for number in mma.get_virtual_intrinsics():
            virtual = gpu.VirtualMMAAttr.get(int(number))
            virtual_name = str(virtual).partition("<")[2].rstrip(">")
            if virtual_name.startswith("VDMFMA"):
                kind = gpu.VirtualMMAIntrinsicAttr.get(int(number))
                found.append(_intrinsic(virtual_name, gpu.VirtualMMAAttr(virtual), kind))
    return tuple(found)


def _intrinsic(name: str, mma: ir.Attribute, kind: ir.Attribute) -> Intrinsic:
    layouts = tuple(
        ThreadLayout(*(tuple(sizes) for sizes in (it.outer, it.thread, it.tstrides, it.element)))
        for it in (gpu.get_single_subgroup_layout(kind, operand) for operand in range(3))
    )
    *batch, m, k = layouts[0].shape
    unroll = re.search(r"x(\d+)_", name) if name.startswith("VDMFMA") else None
    lhs, rhs, acc = map(str, mma.abc_element_types)
    return Intrinsic(
        name, str(mma), m, layouts[1].shape[-1], k, (lhs, rhs, acc),
        subgroup_size=64 if "MFMA" in name else 32,
        layouts=layouts,
        batch=batch[0] if batch else 0,
        sparse_unroll=int(unroll[1]) if unroll else 0,
    )  # fmt: skip


def _scaled(parameters: str, name: str, lhs: str, rhs: str, acc: str) -> Intrinsic:
    """The bindings give no layout for these. Each lane holds one scale block of one row."""
    m, n, depth, block = map(int, re.findall(r"\d+", name)[-4:])
    k = depth // block
    plain = _with_sparse_forms(f"MFMA_F32_{m}x{n}x{256 // m}_F16")[0]
    layouts = (
        ThreadLayout((1, 1, 1), (m, k, 1), (1, m, 1), (1, 1, block)),
        ThreadLayout((1, 1, 1), (k, 1, n), (n, 1, 1), (1, block, 1)),
        ThreadLayout((1, 1), (m, k), (1, m), (1, 1)),
        ThreadLayout((1, 1), (k, n), (n, 1), (1, 1)),
        plain.layouts[-1],
    )
    attribute = f"#iree_gpu.scaled_mma_layout<{parameters}>"
    return Intrinsic(name, attribute, m, n, k, (lhs, rhs, acc), m * k, layouts, k_block=block)
