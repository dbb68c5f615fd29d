// CDNA4: the boost, DMA, swizzles and scaled matmuls. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx950 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=mi355x@hip %s | filecheck %s --check-prefixes=CHECK,SKU
// RUN: %select --iree-gpu-test-target=mi355x@hip --iree-llvmgpu-use-direct-load=false --iree-llvmgpu-prefetch-num-stages=3 %s | filecheck %s --check-prefixes=CHECK,NODMA

// A large GEMM gets 32 tiles a subgroup if that leaves two waves and K is not the longest side.

// CHECK-LABEL: @boosted(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
func.func @boosted(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @k_too_long(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @k_too_long(%a: tensor<4096x4352xf16>, %b: tensor<4352x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4352xf16>, tensor<4352x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @under_two_waves(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @under_two_waves(%a: tensor<4096x4096xf16>, %b: tensor<4096x3968xf16>, %c: tensor<4096x3968xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x3968xf16>) outs(%c : tensor<4096x3968xf32>) -> tensor<4096x3968xf32>
  return
}

// CHECK-LABEL: @very_large_has_no_boost(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [256, 256, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [256, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [256, 256, 0]}>
func.func @very_large_has_no_boost(%a: tensor<16384x16384xf16>, %b: tensor<16384x16384xf16>, %c: tensor<16384x16384xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<16384x16384xf16>, tensor<16384x16384xf16>) outs(%c : tensor<16384x16384xf32>) -> tensor<16384x16384xf32>
  return
}

// DMA is for f16 and bf16, unless only the LHS is transposed or its buffers cost occupancy.

// CHECK-LABEL: @dma_swizzles_both(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_BF16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_BF16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_BF16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
func.func @dma_swizzles_both(%a: tensor<4096x4096xbf16>, %b: tensor<4096x4096xbf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<4096x4096xbf16>, tensor<4096x4096xbf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @only_lhs_transposed(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
func.func @only_lhs_transposed(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
          affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @both_transposed(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.use_global_load_dma, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.use_global_load_dma, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
func.func @both_transposed(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
          affine_map<(m, n, k) -> (n, k)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @i8(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x64_I8>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x64_I8>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x64_I8>, promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [4, 8, 0], workgroup = [128, 256, 0]}>
func.func @i8(%a: tensor<8192x4096xi8>, %b: tensor<4096x8192xi8>, %c: tensor<8192x8192xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8192x4096xi8>, tensor<4096x8192xi8>) outs(%c : tensor<8192x8192xi32>) -> tensor<8192x8192xi32>
  return
}

// CHECK-LABEL: @dma_costs_occupancy(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @dma_costs_occupancy(%a: tensor<8192x512xf16>, %b: tensor<512x2048xf16>, %c: tensor<8192x2048xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8192x512xf16>, tensor<512x2048xf16>) outs(%c : tensor<8192x2048xf32>) -> tensor<8192x2048xf32>
  return
}

// CHECK-LABEL: @occupancy_is_not_needed(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.use_global_load_dma, swizzle = #iree_codegen.xor_shuffle<64, 8>>, #iree_gpu.use_global_load_dma], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// NODMA-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @occupancy_is_not_needed(%a: tensor<2048x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<2048x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<2048x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<2048x1024xf32>) -> tensor<2048x1024xf32>
  return
}

// IREE 3.13 and 3.14 die on this one; the config is 3.12's.

// CHECK-LABEL: @skinny(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.virtual_mma_layout<VDMFMA_F32_8x16x64x2_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.use_global_load_dma, #iree_gpu.use_global_load_dma], reduction = [0, 0, 4], subgroup = [1, 2, 0], workgroup = [8, 64, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.virtual_mma_layout<VDMFMA_F32_8x16x64x2_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.use_global_load_dma, #iree_gpu.use_global_load_dma], reduction = [0, 0, 4], subgroup = [1, 1, 0], workgroup = [8, 32, 0]}>
// NODMA-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.virtual_mma_layout<VDMFMA_F32_8x16x64x2_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [1, 1, 0], workgroup = [8, 32, 0]}>
func.func @skinny(%a: tensor<8x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<8x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<8x4096xf32>) -> tensor<8x4096xf32>
  return
}

// Scaled matmuls have their own cutoffs, and use DMA from 8 bits on if the scales fill a transfer.

// CHECK-LABEL: @fp4_small(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 4, 1], subgroup = [2, 1, 0, 0], workgroup = [32, 32, 0, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 4, 1], subgroup = [2, 1, 0, 0], workgroup = [32, 32, 0, 0]}>
// NODMA-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 4, 1], subgroup = [2, 1, 0, 0], workgroup = [32, 32, 0, 0]}>
func.func @fp4_small(%a: tensor<32x16x32xf4E2M1FN>, %b: tensor<32x16x32xf4E2M1FN>, %sa: tensor<32x16xf8E8M0FNU>, %sb: tensor<32x16xf8E8M0FNU>, %c: tensor<32x32xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k, b) -> (m, k, b)>,
          affine_map<(m, n, k, b) -> (n, k, b)>,
          affine_map<(m, n, k, b) -> (m, k)>,
          affine_map<(m, n, k, b) -> (n, k)>,
          affine_map<(m, n, k, b) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<32x16x32xf4E2M1FN>, tensor<32x16x32xf4E2M1FN>, tensor<32x16xf8E8M0FNU>, tensor<32x16xf8E8M0FNU>) outs(%c : tensor<32x32xf32>) {
  ^bb0(%x: f4E2M1FN, %y: f4E2M1FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f4E2M1FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f4E2M1FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<32x32xf32>
  return
}

// CHECK-LABEL: @fp4(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 1, 1], subgroup = [4, 8, 0, 0], workgroup = [256, 256, 0, 0]}>
// SKU-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 1, 1], subgroup = [1, 2, 0, 0], workgroup = [64, 64, 0, 0]}>
// NODMA-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 1, 1], subgroup = [1, 2, 0, 0], workgroup = [64, 64, 0, 0]}>
func.func @fp4(%a: tensor<1024x128x32xf4E2M1FN>, %b: tensor<1024x128x32xf4E2M1FN>, %sa: tensor<1024x128xf8E8M0FNU>, %sb: tensor<1024x128xf8E8M0FNU>, %c: tensor<1024x1024xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k, b) -> (m, k, b)>,
          affine_map<(m, n, k, b) -> (n, k, b)>,
          affine_map<(m, n, k, b) -> (m, k)>,
          affine_map<(m, n, k, b) -> (n, k)>,
          affine_map<(m, n, k, b) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<1024x128x32xf4E2M1FN>, tensor<1024x128x32xf4E2M1FN>, tensor<1024x128xf8E8M0FNU>, tensor<1024x128xf8E8M0FNU>) outs(%c : tensor<1024x1024xf32>) {
  ^bb0(%x: f4E2M1FN, %y: f4E2M1FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f4E2M1FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f4E2M1FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @fp8(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 1, 1], subgroup = [4, 8, 0, 0], workgroup = [256, 256, 0, 0]}>
// SKU-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.use_global_load_dma, #iree_gpu.use_global_load_dma, #iree_gpu.use_global_load_dma, #iree_gpu.use_global_load_dma], reduction = [0, 0, 1, 1], subgroup = [1, 2, 0, 0], workgroup = [64, 64, 0, 0]}>
// NODMA-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 1, 1], subgroup = [1, 2, 0, 0], workgroup = [64, 64, 0, 0]}>
func.func @fp8(%a: tensor<1024x128x32xf8E4M3FN>, %b: tensor<1024x128x32xf8E4M3FN>, %sa: tensor<1024x128xf8E8M0FNU>, %sb: tensor<1024x128xf8E8M0FNU>, %c: tensor<1024x1024xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k, b) -> (m, k, b)>,
          affine_map<(m, n, k, b) -> (n, k, b)>,
          affine_map<(m, n, k, b) -> (m, k)>,
          affine_map<(m, n, k, b) -> (n, k)>,
          affine_map<(m, n, k, b) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<1024x128x32xf8E4M3FN>, tensor<1024x128x32xf8E4M3FN>, tensor<1024x128xf8E8M0FNU>, tensor<1024x128xf8E8M0FNU>) outs(%c : tensor<1024x1024xf32>) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f8E4M3FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f8E4M3FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @fp8_too_few_scales(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 2, 1], subgroup = [1, 1, 0, 0], workgroup = [16, 32, 0, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 2, 1], subgroup = [1, 1, 0, 0], workgroup = [16, 32, 0, 0]}>
// NODMA-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// NODMA-SAME: <prefetch_num_stages = 3, no_reduce_shared_memory_bank_conflicts = true, use_igemm_convolution = false>
// NODMA: lowering_config<{mma_kind = #iree_gpu.scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f8E4M3FN, rhs_elem_type = f8E4M3FN, acc_elem_type = f32>, promote_operands = [0, 1, 2, 3], promotion_types = [#iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.swizzle_operand<copy_config = #iree_gpu.derived_thread_config, swizzle = #iree_codegen.xor_shuffle<256, 32>>, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 2, 1], subgroup = [1, 1, 0, 0], workgroup = [16, 32, 0, 0]}>
func.func @fp8_too_few_scales(%a: tensor<16x128x32xf8E4M3FN>, %b: tensor<1024x128x32xf8E4M3FN>, %sa: tensor<16x128xf8E8M0FNU>, %sb: tensor<1024x128xf8E8M0FNU>, %c: tensor<16x1024xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k, b) -> (m, k, b)>,
          affine_map<(m, n, k, b) -> (n, k, b)>,
          affine_map<(m, n, k, b) -> (m, k)>,
          affine_map<(m, n, k, b) -> (n, k)>,
          affine_map<(m, n, k, b) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<16x128x32xf8E4M3FN>, tensor<1024x128x32xf8E4M3FN>, tensor<16x128xf8E8M0FNU>, tensor<1024x128xf8E8M0FNU>) outs(%c : tensor<16x1024xf32>) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f8E4M3FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f8E4M3FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<16x1024xf32>
  return
}
