// Size classes and filling the chip, on CDNA3. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx942 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,SKU

// An architecture's cutoffs are 1, 1000 and 7000; an MI300X's are 12, 1233 and 5427 for f16.

// CHECK-LABEL: @intensity_1(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [32, 32, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 2, 0], workgroup = [32, 32, 0]}>
func.func @intensity_1(%a: tensor<256x1xf16>, %b: tensor<1x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x1xf16>, tensor<1x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// CHECK-LABEL: @intensity_3(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 128, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [32, 32, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 2, 0], workgroup = [32, 32, 0]}>
func.func @intensity_3(%a: tensor<256x2xf16>, %b: tensor<2x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x2xf16>, tensor<2x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// CHECK-LABEL: @intensity_10(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 1, 0], workgroup = [16, 16, 0]}>
func.func @intensity_10(%a: tensor<16x16xf16>, %b: tensor<16x16xf16>, %c: tensor<16x16xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<16x16xf16>, tensor<16x16xf16>) outs(%c : tensor<16x16xf32>) -> tensor<16x16xf32>
  return
}

// CHECK-LABEL: @intensity_30(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 1, 0], workgroup = [32, 32, 0]}>
func.func @intensity_30(%a: tensor<256x16xf16>, %b: tensor<16x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x16xf16>, tensor<16x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// CHECK-LABEL: @intensity_938(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @intensity_938(%a: tensor<1408x1408xf16>, %b: tensor<1408x1408xf16>, %c: tensor<1408x1408xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1408x1408xf16>, tensor<1408x1408xf16>) outs(%c : tensor<1408x1408xf32>) -> tensor<1408x1408xf32>
  return
}

// CHECK-LABEL: @intensity_1024(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @intensity_1024(%a: tensor<1536x1536xf16>, %b: tensor<1536x1536xf16>, %c: tensor<1536x1536xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1536x1536xf16>, tensor<1536x1536xf16>) outs(%c : tensor<1536x1536xf32>) -> tensor<1536x1536xf32>
  return
}

// CHECK-LABEL: @intensity_1170(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [128, 128, 32], promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 128, 64], promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @intensity_1170(%a: tensor<4096x819xf16>, %b: tensor<819x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x819xf16>, tensor<819x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @intensity_1365(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @intensity_1365(%a: tensor<4096x1024xf16>, %b: tensor<1024x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x1024xf16>, tensor<1024x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @intensity_5376(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @intensity_5376(%a: tensor<8064x8064xf16>, %b: tensor<8064x8064xf16>, %c: tensor<8064x8064xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8064x8064xf16>, tensor<8064x8064xf16>) outs(%c : tensor<8064x8064xf32>) -> tensor<8064x8064xf32>
  return
}

// CHECK-LABEL: @intensity_5461(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [256, 256, 0]}>
func.func @intensity_5461(%a: tensor<8192x8192xf16>, %b: tensor<8192x8192xf16>, %c: tensor<8192x8192xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8192x8192xf16>, tensor<8192x8192xf16>) outs(%c : tensor<8192x8192xf32>) -> tensor<8192x8192xf32>
  return
}

// CHECK-LABEL: @intensity_7168(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [256, 256, 0]}>
func.func @intensity_7168(%a: tensor<10752x10752xf16>, %b: tensor<10752x10752xf16>, %c: tensor<10752x10752xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<10752x10752xf16>, tensor<10752x10752xf16>) outs(%c : tensor<10752x10752xf32>) -> tensor<10752x10752xf32>
  return
}

// The ridge depends on the type.

// CHECK-LABEL: @i8_is_still_medium(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x32_I8>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x32_I8>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @i8_is_still_medium(%a: tensor<4096x1024xi8>, %b: tensor<1024x4096xi8>, %c: tensor<4096x4096xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x1024xi8>, tensor<1024x4096xi8>) outs(%c : tensor<4096x4096xi32>) -> tensor<4096x4096xi32>
  return
}

// CHECK-LABEL: @f32_is_large(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x4_F32>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @f32_is_large(%a: tensor<4096x1024xf32>, %b: tensor<1024x4096xf32>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x1024xf32>, tensor<1024x4096xf32>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// A SKU shrinks the tile until each of its 304 compute units has a workgroup. A split reduction
// counts.

// CHECK-LABEL: @too_few_workgroups(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @too_few_workgroups(%a: tensor<1024x512xf16>, %b: tensor<512x2048xf16>, %c: tensor<1024x2048xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x512xf16>, tensor<512x2048xf16>) outs(%c : tensor<1024x2048xf32>) -> tensor<1024x2048xf32>
  return
}

// CHECK-LABEL: @enough_workgroups(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @enough_workgroups(%a: tensor<1280x512xf16>, %b: tensor<512x2048xf16>, %c: tensor<1280x2048xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1280x512xf16>, tensor<512x2048xf16>) outs(%c : tensor<1280x2048xf32>) -> tensor<1280x2048xf32>
  return
}

// CHECK-LABEL: @split_reduction(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @split_reduction(%a: tensor<1024x512xf16>, %b: tensor<512x2048xf16>, %c: tensor<1024x2048xf32>) {
  scf.forall (%i) in (4) {
    %r = linalg.matmul
        ins(%a, %b : tensor<1024x512xf16>, tensor<512x2048xf16>) outs(%c : tensor<1024x2048xf32>) -> tensor<1024x2048xf32>
  } {mapping = [#iree_linalg_ext.split_reduction_mapping<0>]}
  return
}
