// MMA for what TileAndFuse is told to pass. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip --iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false --iree-codegen-llvmgpu-use-igemm=false %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 --iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false --iree-codegen-llvmgpu-use-igemm=false %s | filecheck %s --check-prefixes=CHECK,RDNA

// A small result takes few tiles and a long K step.
// CHECK-LABEL: @small(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 128], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 64, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 128], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 64, 0]
func.func @small(%a: tensor<256x1024xf16>, %b: tensor<1024x256xf16>, %c: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<256x1024xf16>, tensor<1024x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %r : tensor<256x256xf32>
}

// A large one takes twice the tiles.
// CHECK-LABEL: @large(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 64], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 128, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 64], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 128, 0]
func.func @large(%a: tensor<2048x1024xf16>, %b: tensor<1024x1536xf16>, %c: tensor<2048x1536xf32>) -> tensor<2048x1536xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<2048x1024xf16>, tensor<1024x1536xf16>) outs(%c : tensor<2048x1536xf32>) -> tensor<2048x1536xf32>
  return %r : tensor<2048x1536xf32>
}

// Integers take their own intrinsic.
// CHECK-LABEL: @integers(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_I32_16x16x32_I8>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 128], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 128, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_I32_16x16x16_I8>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 64], subgroup_basis = [[2, 2, 1], [0, 1, 2]], workgroup = [64, 128, 0]
func.func @integers(%a: tensor<1024x512xi8>, %b: tensor<512x1024xi8>, %c: tensor<1024x1024xi32>) -> tensor<1024x1024xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<1024x512xi8>, tensor<512x1024xi8>) outs(%c : tensor<1024x1024xi32>) -> tensor<1024x1024xi32>
  return %r : tensor<1024x1024xi32>
}

// A convolution walks its window one element at a time.
// CHECK-LABEL: @convolution(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 32], subgroup_basis = [[1, 1, 2, 2, 1, 1, 1], [0, 1, 2, 3, 4, 5, 6]], workgroup = [1, 1, 64, 64, 0, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1, 1, 32], subgroup_basis = [[1, 1, 2, 2, 1, 1, 1], [0, 1, 2, 3, 4, 5, 6]], workgroup = [1, 1, 64, 64, 0, 0, 0]
func.func @convolution(%a: tensor<2x34x66x128xf16>, %b: tensor<3x3x128x256xf16>, %c: tensor<2x32x64x256xf32>) -> tensor<2x32x64x256xf32> {
  %r = linalg.conv_2d_nhwc_hwcf ins(%a, %b : tensor<2x34x66x128xf16>, tensor<3x3x128x256xf16>) outs(%c : tensor<2x32x64x256xf32>) -> tensor<2x32x64x256xf32>
  return %r : tensor<2x32x64x256xf32>
}
