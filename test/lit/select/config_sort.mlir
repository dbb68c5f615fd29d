// Sorts, as IREE 3.14 spells them. The expected configs are stock IREE's.
// REQUIRES: iree-3.14
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA

// A thread sorts a row.
// CHECK-LABEL: @rows(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [128, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 0], workgroup = [128, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 0], workgroup = [64, 0]}>
func.func @rows(%a: tensor<1024x40xf32>) -> tensor<1024x40xf32> {
  %r = iree_linalg_ext.sort dimension(1) ins(%a : tensor<1024x40xf32>) outs(%a : tensor<1024x40xf32>) {
  ^bb0(%x: f32, %y: f32):
    %before = arith.cmpf olt, %x, %y : f32
    iree_linalg_ext.yield %before : i1
  } -> tensor<1024x40xf32>
  return %r : tensor<1024x40xf32>
}

// Threads that the inner loop leaves over go to the outer one.
// CHECK-LABEL: @middle_axis(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [128, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 0, 1], workgroup = [16, 0, 8]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 0, 1], workgroup = [8, 0, 8]}>
func.func @middle_axis(%a: tensor<32x40x8xf32>) -> tensor<32x40x8xf32> {
  %r = iree_linalg_ext.sort dimension(1) ins(%a : tensor<32x40x8xf32>) outs(%a : tensor<32x40x8xf32>) {
  ^bb0(%x: f32, %y: f32):
    %before = arith.cmpf olt, %x, %y : f32
    iree_linalg_ext.yield %before : i1
  } -> tensor<32x40x8xf32>
  return %r : tensor<32x40x8xf32>
}

// CHECK-LABEL: @one_row(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [1, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [0], workgroup = [0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [1, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [0], workgroup = [0]}>
func.func @one_row(%a: tensor<40xf32>) -> tensor<40xf32> {
  %r = iree_linalg_ext.sort dimension(0) ins(%a : tensor<40xf32>) outs(%a : tensor<40xf32>) {
  ^bb0(%x: f32, %y: f32):
    %before = arith.cmpf olt, %x, %y : f32
    iree_linalg_ext.yield %before : i1
  } -> tensor<40xf32>
  return %r : tensor<40xf32>
}
