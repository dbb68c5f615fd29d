// Direct convolution, and the implicit GEMM behind it. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx942 --iree-codegen-llvmgpu-use-direct-convolution=true --iree-codegen-llvmgpu-use-igemm=false %s | filecheck %s --check-prefixes=CHECK,ALONE
// RUN: %select --iree-gpu-test-target=mi355x@hip --iree-codegen-llvmgpu-use-direct-convolution=true %s | filecheck %s --check-prefixes=CHECK,FIRST

// CHECK-LABEL: @aligned(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 8], subgroup = [1, 2, 1, 2, 0, 0, 0], workgroup = [1, 4, 32, 64, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 4], subgroup = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 2, 32, 32, 0, 0, 0]}>
func.func @aligned(%a: tensor<2x34x34x128xf16>, %b: tensor<3x3x128x128xf16>, %c: tensor<2x32x32x128xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x128xf16>, tensor<3x3x128x128xf16>) outs(%c : tensor<2x32x32x128xf32>) -> tensor<2x32x32x128xf32>
  return
}

// CHECK-LABEL: @unaligned(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, padding_conv = [2, 1, 64, 128, 0, 0, 8], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 1], subgroup = [2, 1, 1, 1, 0, 0, 0], workgroup = [2, 1, 64, 128, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, padding_conv = [2, 1, 64, 64, 0, 0, 8], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 1], subgroup = [1, 1, 1, 1, 0, 0, 0], workgroup = [2, 1, 64, 64, 0, 0, 0]}>
func.func @unaligned(%a: tensor<2x37x37x40xf16>, %b: tensor<3x3x40x100xf16>, %c: tensor<2x35x35x100xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x37x37x40xf16>, tensor<3x3x40x100xf16>) outs(%c : tensor<2x35x35x100xf32>) -> tensor<2x35x35x100xf32>
  return
}

// CHECK-LABEL: @nchw(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4, 1, 1], subgroup = [1, 2, 2, 1, 0, 0, 0], workgroup = [1, 64, 4, 32, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2, 1, 1], subgroup = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 32, 2, 32, 0, 0, 0]}>
func.func @nchw(%a: tensor<2x64x34x34xf16>, %b: tensor<64x64x3x3xf16>, %c: tensor<2x64x32x32xf32>) {
  %r = linalg.conv_2d_nchw_fchw
      ins(%a, %b : tensor<2x64x34x34xf16>, tensor<64x64x3x3xf16>) outs(%c : tensor<2x64x32x32xf32>) -> tensor<2x64x32x32xf32>
  return
}

// CHECK-LABEL: @grouped(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1, 1, 2], subgroup = [1, 2, 1, 0, 1, 0, 0, 0], workgroup = [1, 4, 32, 1, 32, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1, 1, 1], subgroup = [1, 1, 1, 0, 1, 0, 0, 0], workgroup = [1, 2, 32, 1, 32, 0, 0, 0]}>
func.func @grouped(%a: tensor<2x34x34x4x32xf16>, %b: tensor<4x32x3x3x32xf16>, %c: tensor<2x32x32x4x32xf32>) {
  %r = linalg.conv_2d_nhwgc_gfhwc
      ins(%a, %b : tensor<2x34x34x4x32xf16>, tensor<4x32x3x3x32xf16>) outs(%c : tensor<2x32x32x4x32xf32>) -> tensor<2x32x32x4x32xf32>
  return
}

// CHECK-LABEL: @accumulating(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 8], subgroup = [1, 2, 1, 2, 0, 0, 0], workgroup = [1, 4, 32, 64, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 4], subgroup = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 2, 32, 32, 0, 0, 0]}>
func.func @accumulating(%a: tensor<2x34x34x128xf16>, %b: tensor<3x3x128x128xf16>, %out: memref<2x32x32x128xf32>) {
  %c = iree_codegen.load_from_buffer %out : memref<2x32x32x128xf32> -> tensor<2x32x32x128xf32>
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x128xf16>, tensor<3x3x128x128xf16>) outs(%c : tensor<2x32x32x128xf32>) -> tensor<2x32x32x128xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<2x32x32x128xf32> into memref<2x32x32x128xf32>
  return
}

// It takes a dilation and a dynamic batch, but no stride.

// CHECK-LABEL: @dilated(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 4], subgroup = [1, 2, 1, 2, 0, 0, 0], workgroup = [1, 4, 32, 64, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 2], subgroup = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 2, 32, 32, 0, 0, 0]}>
func.func @dilated(%a: tensor<2x36x36x64xf16>, %b: tensor<3x3x64x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<1> : vector<2xi64>, dilations = dense<2> : vector<2xi64>}
      ins(%a, %b : tensor<2x36x36x64xf16>, tensor<3x3x64x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}

// CHECK-LABEL: @dynamic_batch(
// ALONE-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ALONE-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// ALONE: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 4], subgroup = [0, 2, 1, 2, 0, 0, 0], workgroup = [1, 4, 32, 64, 0, 0, 0]}>
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 2], subgroup = [0, 1, 1, 1, 0, 0, 0], workgroup = [1, 2, 32, 32, 0, 0, 0]}>
func.func @dynamic_batch(%a: tensor<?x34x34x64xf16>, %b: tensor<3x3x64x64xf16>, %c: tensor<?x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<?x34x34x64xf16>, tensor<3x3x64x64xf16>) outs(%c : tensor<?x32x32x64xf32>) -> tensor<?x32x32x64xf32>
  return
}

// CHECK-LABEL: @strided(
// ALONE-NOT: mma_kind
// ALONE: return
// FIRST-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// FIRST-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// FIRST: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 2, 32, 32, 0]}>
func.func @strided(%a: tensor<2x65x65x64xf16>, %b: tensor<3x3x64x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}
      ins(%a, %b : tensor<2x65x65x64xf16>, tensor<3x3x64x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}
