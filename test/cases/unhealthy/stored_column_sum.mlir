// target: mi300x
// flags: --iree-opt-level=O3
// A bf16 column sum is fused with a producer that is also stored. Unless that has a config of its
// own, no masked config compiles in seconds.
#i = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%a: tensor<394x320xbf16>, %b: tensor<394x320xbf16>) -> (tensor<394x320xbf16>, tensor<320xbf16>) {
  %z = arith.constant 0.0 : bf16
  %e = tensor.empty() : tensor<394x320xbf16>
  %p = linalg.generic {indexing_maps = [#i, #i, #i], iterator_types = ["parallel", "parallel"]} ins(%a, %b : tensor<394x320xbf16>, tensor<394x320xbf16>) outs(%e : tensor<394x320xbf16>) {
  ^bb0(%x: bf16, %y: bf16, %o: bf16):
    %m = arith.mulf %x, %y : bf16
    linalg.yield %m : bf16
  } -> tensor<394x320xbf16>
  %e2 = tensor.empty() : tensor<320xbf16>
  %f = linalg.fill ins(%z : bf16) outs(%e2 : tensor<320xbf16>) -> tensor<320xbf16>
  %s = linalg.generic {indexing_maps = [#i, affine_map<(d0, d1) -> (d1)>], iterator_types = ["reduction", "parallel"]} ins(%p : tensor<394x320xbf16>) outs(%f : tensor<320xbf16>) {
  ^bb0(%x: bf16, %o: bf16):
    %m = arith.addf %x, %o : bf16
    linalg.yield %m : bf16
  } -> tensor<320xbf16>
  return %p, %s : tensor<394x320xbf16>, tensor<320xbf16>
}
