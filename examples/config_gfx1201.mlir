// A test in the form of IREE's own. Stock IREE passes it.
// RUN: iree-opt --mlir-print-local-scope --split-input-file --iree-gpu-test-target=gfx1201 \
// RUN:   --pass-pipeline="builtin.module(iree-llvmgpu-select-lowering-strategy)" %s | FileCheck %s

func.func @convolution(%image: tensor<4x34x34x96xf16>, %filter: tensor<192x3x3x96xf16>)
    -> tensor<4x32x32x192xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x32x32x192xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x32x32x192xf32>) -> tensor<4x32x32x192xf32>
  %result = linalg.conv_2d_nhwc_fhwc ins(%image, %filter : tensor<4x34x34x96xf16>, tensor<192x3x3x96xf16>)
      outs(%zeros : tensor<4x32x32x192xf32>) -> tensor<4x32x32x192xf32>
  return %result : tensor<4x32x32x192xf32>
}

// CHECK-LABEL: func.func @convolution
//  CHECK-SAME:   workgroup_size = [256, 1, 1]
//       CHECK:   linalg.conv_2d_nhwc_fhwc
//  CHECK-SAME:     subgroup = [1, 2, 1, 2, 0]
//  CHECK-SAME:     workgroup = [1, 4, 32, 64, 0]

// -----

func.func @matmul(%lhs: tensor<768x384xf16>, %rhs: tensor<384x768xf16>) -> tensor<768x768xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<768x768xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<768x768xf32>) -> tensor<768x768xf32>
  %result = linalg.matmul ins(%lhs, %rhs : tensor<768x384xf16>, tensor<384x768xf16>)
      outs(%zeros : tensor<768x768xf32>) -> tensor<768x768xf32>
  return %result : tensor<768x768xf32>
}

// CHECK-LABEL: func.func @matmul
//  CHECK-SAME:   workgroup_size = [128, 1, 1]
//       CHECK:   linalg.matmul
//  CHECK-SAME:     workgroup = [64, 64, 0]
