// RUN: %select --iree-gpu-test-target=gfx942 --remarks-filter=.* --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK: mma_kind
// expected-remark @+1 {{[Analysis] SharedMemoryUsage | Category:deduceMMASchedule | Remark=49152}}
func.func @taken(%a: tensor<256x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul ins(%a, %a : tensor<256x256xf16>, tensor<256x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// -----

// CHECK: @custom
// CHECK-NOT: lowering_config
func.func @custom(%a: tensor<256xf32>) {
  // expected-remark @+1 {{[Missed] Declined | Category:iree-heur | Remark=a custom_op is configured in Python only around a matmul with MMA}}
  %r = iree_linalg_ext.custom_op {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = [#iree_linalg_ext.iterator_type<parallel>]}
      ins(%a : tensor<256xf32>) outs(%a : tensor<256xf32>) {
  ^bb0(%x: tensor<?xf32>, %out: tensor<?xf32>):
    iree_linalg_ext.yield %x : tensor<?xf32>
  } -> tensor<256xf32>
  return
}
