// RDNA3: a 1 among the lane dimensions stands for the lanes that share A and B. The expected layouts are stock IREE's.
// RUN: iree-heur-opt --iree-gpu-test-target=gfx1100 --mlir-print-local-scope --iree-heur-data-tile %s | filecheck %s

// CHECK-LABEL: @dynamic(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = WMMAR3_F32_16x16x16_F16, intrinsics_m = 2, subgroups_m = 2, intrinsics_n = 2, subgroups_n = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<?x?x2x2x1x16x16xf16>, tensor<?x?x2x2x1x16x16xf16> into tensor<?x?x2x2x2x2x8x2x16xf32>
// CHECK: linalg.unpack
func.func @dynamic(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>, %c: tensor<?x?xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x?xf16>, tensor<?x?xf16>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return
}

// CHECK-LABEL: @narrow_m(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = WMMAR3_I32_16x16x16_I8, intrinsics_n = 4, subgroups_n = 4, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<1x?x1x16x16xi8>, tensor<?x?x4x4x1x16x16xi8> into tensor<1x?x4x4x8x2x16xi32>
// CHECK: linalg.unpack
func.func @narrow_m(%a: tensor<3x?xi8>, %b: tensor<?x?xi8>, %c: tensor<3x?xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<3x?xi8>, tensor<?x?xi8>) outs(%c : tensor<3x?xi32>) -> tensor<3x?xi32>
  return
}

// CHECK-LABEL: @fills_the_chip(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = WMMAR3_F32_16x16x16_BF16, intrinsics_m = 2, subgroups_n = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<32x44x2x1x16x16xbf16>, tensor<29x44x2x1x16x16xbf16> into tensor<32x29x2x2x8x2x16xf32>
// CHECK: linalg.unpack
func.func @fills_the_chip(%a: tensor<1000x700xbf16>, %b: tensor<700x900xbf16>, %c: tensor<1000x900xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1000x700xbf16>, tensor<700x900xbf16>) outs(%c : tensor<1000x900xf32>) -> tensor<1000x900xf32>
  return
}

// CHECK-LABEL: @batch(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = WMMAR3_F32_16x16x16_F16, intrinsics_m = 2, subgroups_m = 2, intrinsics_n = 2, subgroups_n = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<4x64x32x2x2x1x16x16xf16>, tensor<4x64x32x2x2x1x16x16xf16> into tensor<4x64x64x2x2x2x2x8x2x16xf32>
// CHECK: linalg.unpack
func.func @batch(%a: tensor<4x4096x512xf16>, %b: tensor<4x512x4096xf16>, %c: tensor<4x4096x4096xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<4x4096x512xf16>, tensor<4x512x4096xf16>) outs(%c : tensor<4x4096x4096xf32>) -> tensor<4x4096x4096xf32>
  return
}

// CHECK-LABEL: @f32_has_no_intrinsic(
// CHECK-NOT: linalg.pack
// CHECK: linalg.matmul
func.func @f32_has_no_intrinsic(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return
}
