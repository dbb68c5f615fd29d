// NVIDIA's mma.sync always starts from zero: convert_acc_gemm. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=sm_80 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=a100@cuda %s | filecheck %s --check-prefixes=CHECK,SKU

// CHECK-LABEL: @medium(
// ARCH-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ARCH: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 64, 0]}>
// SKU-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// SKU-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// SKU: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 32, 0]}>
func.func @medium(%a: tensor<512x512xf16>, %b: tensor<512x512xf16>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf16>, tensor<512x512xf16>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @large(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 2], subgroup = [4, 4, 0], workgroup = [128, 64, 0]}>
func.func @large(%a: tensor<4096x4096xf16>, %b: tensor<4096x4096xf16>, %c: tensor<4096x4096xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return
}

// CHECK-LABEL: @accumulating(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 64, 0]}>
func.func @accumulating(%a: tensor<1024x1024xf16>, %b: tensor<1024x1024xf16>, %out: memref<1024x1024xf32>) {
  %c = iree_codegen.load_from_buffer %out : memref<1024x1024xf32> -> tensor<1024x1024xf32>
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x1024xf16>, tensor<1024x1024xf16>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<1024x1024xf32> into memref<1024x1024xf32>
  return
}

// CHECK-LABEL: @bf16(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_BF16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 64, 0]}>
func.func @bf16(%a: tensor<1024x1024xbf16>, %b: tensor<1024x1024xbf16>, %c: tensor<1024x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x1024xbf16>, tensor<1024x1024xbf16>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @unaligned(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 32
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{convert_acc_gemm, mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>, padding = [64, 64, 64], promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [2, 4, 0], workgroup = [64, 64, 0]}>
func.func @unaligned(%a: tensor<1000x700xf16>, %b: tensor<700x900xf16>, %c: tensor<1000x900xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1000x700xf16>, tensor<700x900xf16>) outs(%c : tensor<1000x900xf32>) -> tensor<1000x900xf32>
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

// CHECK-LABEL: @i8(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @i8(%a: tensor<512x512xi8>, %b: tensor<512x512xi8>, %c: tensor<512x512xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xi8>, tensor<512x512xi8>) outs(%c : tensor<512x512xi32>) -> tensor<512x512xi32>
  return
}
