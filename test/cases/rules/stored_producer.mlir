// flags: --iree-opt-level=O3
// The sums of the rows of a product, which is returned too.
#i = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%a: tensor<32x25600xf32>, %b: tensor<32x25600xf32>) -> (tensor<32x25600xf32>, tensor<32xf32>) {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<32x25600xf32>
  %p = linalg.generic {indexing_maps = [#i, #i, #i], iterator_types = ["parallel", "parallel"]} ins(%a, %b : tensor<32x25600xf32>, tensor<32x25600xf32>) outs(%e : tensor<32x25600xf32>) {
  ^bb0(%x: f32, %y: f32, %o: f32):
    %m = arith.mulf %x, %y : f32
    linalg.yield %m : f32
  } -> tensor<32x25600xf32>
  %e2 = tensor.empty() : tensor<32xf32>
  %f = linalg.fill ins(%z : f32) outs(%e2 : tensor<32xf32>) -> tensor<32xf32>
  %s = linalg.generic {indexing_maps = [#i, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"]} ins(%p : tensor<32x25600xf32>) outs(%f : tensor<32xf32>) {
  ^bb0(%x: f32, %o: f32):
    %m = arith.addf %x, %o : f32
    linalg.yield %m : f32
  } -> tensor<32xf32>
  return %p, %s : tensor<32x25600xf32>, tensor<32xf32>
}
