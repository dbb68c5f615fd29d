// CDNA4, with scaled matmuls. The expected layouts are stock IREE's.
// RUN: iree-heur-opt --iree-gpu-test-target=mi355x@hip --mlir-print-local-scope --iree-heur-data-tile %s | filecheck %s

// CHECK-LABEL: @dynamic(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x32_F16, intrinsics_m = 4, subgroups_m = 2, intrinsics_n = 4, subgroups_n = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<?x?x2x4x4x16x8xf16>, tensor<?x?x2x4x4x16x8xf16> into tensor<?x?x2x2x4x4x4x16x4xf32>
// CHECK: linalg.unpack
func.func @dynamic(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>, %c: tensor<?x?xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x?xf16>, tensor<?x?xf16>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return
}

// CHECK-LABEL: @narrow_m(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_I32_16x16x64_I8, intrinsics_n = 8, subgroups_n = 4, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<1x?x4x16x16xi8>, tensor<?x?x4x8x4x16x16xi8> into tensor<1x?x4x8x4x16x4xi32>
// CHECK: linalg.unpack
func.func @narrow_m(%a: tensor<3x?xi8>, %b: tensor<?x?xi8>, %c: tensor<3x?xi32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<3x?xi8>, tensor<?x?xi8>) outs(%c : tensor<3x?xi32>) -> tensor<3x?xi32>
  return
}

// CHECK-LABEL: @fills_the_chip(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x32_BF16, intrinsics_m = 2, subgroups_n = 4, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<32x22x2x4x16x8xbf16>, tensor<15x22x4x4x16x8xbf16> into tensor<32x15x4x2x4x16x4xf32>
// CHECK: linalg.unpack
func.func @fills_the_chip(%a: tensor<1000x700xbf16>, %b: tensor<700x900xbf16>, %c: tensor<1000x900xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1000x700xbf16>, tensor<700x900xbf16>) outs(%c : tensor<1000x900xf32>) -> tensor<1000x900xf32>
  return
}

// CHECK-LABEL: @batch(
// CHECK-COUNT-3: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_mma_layout<intrinsic = MFMA_F32_16x16x32_F16, intrinsics_m = 4, subgroups_m = 2, intrinsics_n = 4, subgroups_n = 2, operands_interleaving_intrinsics_k = [0, 1]>
// CHECK-SAME: : tensor<4x32x16x2x4x4x16x8xf16>, tensor<4x32x16x2x4x4x16x8xf16> into tensor<4x32x32x2x2x4x4x4x16x4xf32>
// CHECK: linalg.unpack
func.func @batch(%a: tensor<4x4096x512xf16>, %b: tensor<4x512x4096xf16>, %c: tensor<4x4096x4096xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<4x4096x512xf16>, tensor<4x512x4096xf16>) outs(%c : tensor<4x4096x4096xf32>) -> tensor<4x4096x4096xf32>
  return
}

// CHECK-LABEL: @scaled(
// CHECK-COUNT-5: linalg.pack
// CHECK: iree_codegen.inner_tiled
// CHECK-SAME: kind = #iree_gpu.data_tiled_scaled_mma_layout<intrinsic = MFMA_SCALE_F32_16x16x128_B32, lhs_elem_type = f4E2M1FN, rhs_elem_type = f4E2M1FN, acc_elem_type = f32, intrinsics_m = 4, intrinsics_n = 2, subgroups_n = 4, intrinsics_k = 4, operands_interleaving_intrinsics_k = [2, 3]>
// CHECK-SAME: : tensor<?x?x1x4x4x4x16x32xf4E2M1FN>, tensor<?x?x1x4x2x4x4x16x32xf4E2M1FN>, tensor<?x?x4x4x16x4xf8E8M0FNU>, tensor<?x?x4x2x4x16x4xf8E8M0FNU> into tensor<?x?x4x4x2x4x16x4xf32>
// CHECK: linalg.unpack
func.func @scaled(%a: tensor<?x?x32xf4E2M1FN>, %b: tensor<?x?x32xf4E2M1FN>, %sa: tensor<?x?xf8E8M0FNU>, %sb: tensor<?x?xf8E8M0FNU>, %c: tensor<?x?xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k, b) -> (m, k, b)>,
          affine_map<(m, n, k, b) -> (n, k, b)>,
          affine_map<(m, n, k, b) -> (m, k)>,
          affine_map<(m, n, k, b) -> (n, k)>,
          affine_map<(m, n, k, b) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<?x?x32xf4E2M1FN>, tensor<?x?x32xf4E2M1FN>, tensor<?x?xf8E8M0FNU>, tensor<?x?xf8E8M0FNU>) outs(%c : tensor<?x?xf32>) {
  ^bb0(%x: f4E2M1FN, %y: f4E2M1FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f4E2M1FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f4E2M1FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<?x?xf32>
  return
}
