// CDNA3. The expected layouts are stock IREE's.
// RUN: iree-heur-opt --iree-gpu-test-target=mi300x@hip --mlir-print-local-scope --iree-heur-data-tile %s | filecheck %s

// CHECK-LABEL: @dynamic(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x16_F16, intrinsics_m = 4, subgroups_m = 2, intrinsics_n = 4, subgroups_n = 2, intrinsics_k = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<?x?x2x4x4x16x2x4xf16>, tensor<?x?x2x4x4x16x2x4xf16> into tensor<?x?x2x2x4x4x4x16x4xf32>
// CHECK: linalg.unpack
func.func @dynamic(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>, %c: tensor<?x?xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x?xf16>, tensor<?x?xf16>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return
}

// CHECK-LABEL: @narrow_m(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_I32_16x16x32_I8, intrinsics_n = 8, subgroups_n = 4, intrinsics_k = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<1x?x4x16x2x8xi8>, tensor<?x?x4x8x4x16x2x8xi8> into tensor<1x?x4x8x4x16x4xi32>
// CHECK: linalg.unpack
func.func @narrow_m(%a: tensor<3x?xi8>, %b: tensor<?x?xi8>, %c: tensor<3x?xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<3x?xi8>, tensor<?x?xi8>) outs(%c : tensor<3x?xi32>) -> tensor<3x?xi32>
  return
}

// CHECK-LABEL: @fills_the_chip(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x16_BF16, intrinsics_m = 2, subgroups_n = 4, intrinsics_k = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<32x22x2x4x16x2x4xbf16>, tensor<15x22x4x4x16x2x4xbf16> into tensor<32x15x4x2x4x16x4xf32>
// CHECK: linalg.unpack
func.func @fills_the_chip(%a: tensor<1000x700xbf16>, %b: tensor<700x900xbf16>, %c: tensor<1000x900xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1000x700xbf16>, tensor<700x900xbf16>) outs(%c : tensor<1000x900xf32>) -> tensor<1000x900xf32>
  return
}

// CHECK-LABEL: @batch(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x16_F16, intrinsics_m = 4, subgroups_m = 2, intrinsics_n = 4, subgroups_n = 2, intrinsics_k = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<4x32x16x2x4x4x16x2x4xf16>, tensor<4x32x16x2x4x4x16x2x4xf16> into tensor<4x32x32x2x2x4x4x4x16x4xf32>
// CHECK: linalg.unpack
func.func @batch(%a: tensor<4x4096x512xf16>, %b: tensor<4x512x4096xf16>, %c: tensor<4x4096x4096xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<4x4096x512xf16>, tensor<4x512x4096xf16>) outs(%c : tensor<4x4096x4096xf32>) -> tensor<4x4096x4096xf32>
  return
}

// CHECK-LABEL: @f8(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x32_F8E4M3FNUZ, intrinsics_m = 4, subgroups_m = 2, intrinsics_n = 4, subgroups_n = 2, intrinsics_k = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<?x?x2x4x4x16x2x8xf8E4M3FNUZ>, tensor<?x?x2x4x4x16x2x8xf8E4M3FNUZ> into tensor<?x?x2x2x4x4x4x16x4xf32>
// CHECK: linalg.unpack
func.func @f8(%a: tensor<?x?xf8E4M3FNUZ>, %b: tensor<?x?xf8E4M3FNUZ>, %c: tensor<?x?xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x?xf8E4M3FNUZ>, tensor<?x?xf8E4M3FNUZ>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return
}
