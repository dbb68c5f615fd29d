// RDNA4 has seeds of its own. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx1201 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=rx9070xt@hip %s | filecheck %s --check-prefixes=CHECK,SKU

// CHECK-LABEL: @small(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, padding = [32, 32, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 2, 0], workgroup = [32, 32, 0]}>
func.func @small(%a: tensor<64x1xf16>, %b: tensor<1x64xf16>, %c: tensor<64x64xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<64x1xf16>, tensor<1x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// CHECK-LABEL: @medium_underfilled(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [1, 2, 0], workgroup = [32, 64, 0]}>
func.func @medium_underfilled(%a: tensor<256x512xf16>, %b: tensor<512x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x512xf16>, tensor<512x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// CHECK-LABEL: @medium(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @medium(%a: tensor<1024x1024xf16>, %b: tensor<1024x1024xf16>, %c: tensor<1024x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x1024xf16>, tensor<1024x1024xf16>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @large_for_the_architecture(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [256, 128, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @large_for_the_architecture(%a: tensor<2048x2048xf16>, %b: tensor<2048x2048xf16>, %c: tensor<2048x2048xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<2048x2048xf16>, tensor<2048x2048xf16>) outs(%c : tensor<2048x2048xf32>) -> tensor<2048x2048xf32>
  return
}

// CHECK-LABEL: @large(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [4, 4, 0], workgroup = [256, 128, 0]}>
func.func @large(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @accumulating(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [1, 4, 0], workgroup = [64, 128, 0]}>
func.func @accumulating(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %out: memref<4096x4096xf32>) {
  %c = iree_codegen.load_from_buffer %out : memref<4096x4096xf32> -> tensor<4096x4096xf32>
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<4096x4096xf32> into memref<4096x4096xf32>
  return
}

// CHECK-LABEL: @f8(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F8E4M3FN>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @f8(%a: tensor<1024x1024xf8E4M3FN>, %b: tensor<1024x1024xf8E4M3FN>, %c: tensor<1024x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x1024xf8E4M3FN>, tensor<1024x1024xf8E4M3FN>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @conv_medium(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 4, 32, 64, 0]}>
func.func @conv_medium(%a: tensor<2x34x34x128xf16>, %b: tensor<3x3x128x128xf16>, %c: tensor<2x32x32x128xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x128xf16>, tensor<3x3x128x128xf16>) outs(%c : tensor<2x32x32x128xf32>) -> tensor<2x32x32x128xf32>
  return
}

// CHECK-LABEL: @conv_large(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<WMMAR4_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 2, 1, 4, 0], workgroup = [1, 4, 32, 128, 0]}>
func.func @conv_large(%a: tensor<16x34x34x1024xf16>, %b: tensor<3x3x1024x1024xf16>, %c: tensor<16x32x32x1024xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<16x34x34x1024xf16>, tensor<3x3x1024x1024xf16>) outs(%c : tensor<16x32x32x1024xf32>) -> tensor<16x32x32x1024xf32>
  return
}
