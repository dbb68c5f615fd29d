// RUN: %select --iree-gpu-test-target=gfx942 --remarks-filter=.* --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK: mma_kind
// expected-remark @+1 {{[Analysis] SharedMemoryUsage | Category:deduceMMASchedule | Remark=49152}}
func.func @taken(%a: tensor<256x256xf16>, %c: tensor<256x256xf32>) {
  %r = linalg.matmul ins(%a, %a : tensor<256x256xf16>, tensor<256x256xf16>) outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return
}

// -----

// CHECK: @empty
// CHECK-NOT: mma_kind
func.func @empty(%a: tensor<0x0xf16>, %c: tensor<0x0xf32>) {
  // expected-remark @+1 {{[Missed] Declined | Category:iree-heur | Remark=a dimension has size zero}}
  %r = linalg.matmul ins(%a, %a : tensor<0x0xf16>, tensor<0x0xf16>) outs(%c : tensor<0x0xf32>) -> tensor<0x0xf32>
  return
}
