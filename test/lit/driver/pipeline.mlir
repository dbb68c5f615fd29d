// Native passes on both sides of ours, and stock for what ours leaves.
// RUN: iree-heur-opt --iree-gpu-test-target=gfx942 --mlir-print-local-scope %s \
// RUN:   --pass-pipeline='builtin.module(func.func(linalg-generalize-named-ops),iree-llvmgpu-select-lowering-strategy,func.func(cse))' \
// RUN:   | filecheck %s --check-prefixes=CHECK,STOCK
// RUN: iree-heur-opt --iree-gpu-test-target=gfx942 --mlir-print-local-scope --linalg-generalize-named-ops \
// RUN:   --iree-heur-select-lowering-strategy --cse < %s | filecheck %s --check-prefixes=CHECK,ALONE

// CHECK-LABEL: @matmul(
// CHECK-SAME: pipeline<TileAndFuse>
// CHECK: linalg.generic
// CHECK-SAME: mma_kind
func.func @matmul(%a: tensor<256x256xf16>, %c: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %r = linalg.matmul ins(%a, %a : tensor<256x256xf16>, tensor<256x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %r : tensor<256x256xf32>
}

// CHECK-LABEL: @matvec(
// CHECK-SAME: pipeline<TileAndFuse>
// CHECK: linalg.generic
// CHECK-SAME: thread = [1, 0]
func.func @matvec(%a: tensor<256x256xf16>, %x: tensor<256xf16>, %y: tensor<256xf32>) -> tensor<256xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<256x256xf16>, tensor<256xf16>) outs(%y : tensor<256xf32>) -> tensor<256xf32>
  return %r : tensor<256xf32>
}

// CHECK-LABEL: @custom(
// STOCK-SAME: translation_info
// ALONE-NOT: translation_info
// CHECK: return
func.func @custom(%a: tensor<256xf32>) -> tensor<256xf32> {
  %r = iree_linalg_ext.custom_op {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = [#iree_linalg_ext.iterator_type<parallel>]}
      ins(%a : tensor<256xf32>) outs(%a : tensor<256xf32>) {
  ^bb0(%x: tensor<?xf32>, %out: tensor<?xf32>):
    %y = linalg.copy ins(%x : tensor<?xf32>) outs(%out : tensor<?xf32>) -> tensor<?xf32>
    iree_linalg_ext.yield %y : tensor<?xf32>
  } -> tensor<256xf32>
  return %r : tensor<256xf32>
}

// CHECK-LABEL: @configured(
// CHECK-SAME: workgroup_size = [32, 1, 1]
// CHECK-NOT: mma_kind
func.func @configured(%a: tensor<256x256xf16>, %c: tensor<256x256xf32>) -> tensor<256x256xf32> attributes {
    translation_info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [32, 1, 1]>} {
  %r = linalg.matmul ins(%a, %a : tensor<256x256xf16>, tensor<256x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %r : tensor<256x256xf32>
}
