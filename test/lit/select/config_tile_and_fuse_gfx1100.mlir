// RDNA3 uses the default seeds, with subgroups of 32. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=rx7900xtx@hip %s | filecheck %s --check-prefixes=CHECK,SKU

// CHECK-LABEL: @small(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, padding = [32, 32, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 2, 0], workgroup = [32, 32, 0]}>
func.func @small(%a: tensor<64x1xf16>, %b: tensor<1x64xf16>, %c: tensor<64x64xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<64x1xf16>, tensor<1x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// CHECK-LABEL: @medium(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @medium(%a: tensor<512x512xf16>, %b: tensor<512x512xf16>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf16>, tensor<512x512xf16>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @large_for_the_sku(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @large_for_the_sku(%a: tensor<1280x1280xf16>, %b: tensor<1280x1280xf16>, %c: tensor<1280x1280xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1280x1280xf16>, tensor<1280x1280xf16>) outs(%c : tensor<1280x1280xf32>) -> tensor<1280x1280xf32>
  return
}

// CHECK-LABEL: @large(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @large(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @i8(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_I32_16x16x16_I8>, promote_operands = [0, 1], reduction = [0, 0, 16], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_I32_16x16x16_I8>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [128, 128, 0]}>
func.func @i8(%a: tensor<1024x1024xi8>, %b: tensor<1024x1024xi8>, %c: tensor<1024x1024xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x1024xi8>, tensor<1024x1024xi8>) outs(%c : tensor<1024x1024xi32>) -> tensor<1024x1024xi32>
  return
}

// CHECK-LABEL: @unaligned(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, padding = [64, 128, 64], promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @unaligned(%a: tensor<1000x700xf16>, %b: tensor<700x900xf16>, %c: tensor<1000x900xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1000x700xf16>, tensor<700x900xf16>) outs(%c : tensor<1000x900xf32>) -> tensor<1000x900xf32>
  return
}

// There is no sparse unit, and no intrinsic for f32.

// CHECK-LABEL: @m_8(
// ARCH-SAME: workgroup_size = [64, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, padding = [16, 64, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 2, 0], workgroup = [16, 64, 0]}>
// SKU-SAME: workgroup_size = [64, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, padding = [16, 32, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 1, 0], workgroup = [16, 32, 0]}>
func.func @m_8(%a: tensor<8x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<8x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<8x1024xf32>) -> tensor<8x1024xf32>
  return
}

// CHECK-LABEL: @f32(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @f32(%a: tensor<512x512xf32>, %b: tensor<512x512xf32>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf32>, tensor<512x512xf32>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}
