// Three dispatches that the lab has no notation for: a transpose, an op with two results, a pooling.
func.func @main(%a: tensor<64x96xf16>, %b: tensor<40x24xi32>, %image: tensor<1x10x10x16xf32>)
    -> (tensor<96x64xf16>, tensor<40x24xi32>, tensor<40x24xf32>, tensor<1x8x8x16xf32>) {
  %turned_init = tensor.empty() : tensor<96x64xf16>
  %turned = linalg.transpose ins(%a : tensor<64x96xf16>) outs(%turned_init : tensor<96x64xf16>) permutation = [1, 0]

  %square_init = tensor.empty() : tensor<40x24xi32>
  %float_init = tensor.empty() : tensor<40x24xf32>
  %both:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%b : tensor<40x24xi32>) outs(%square_init, %float_init : tensor<40x24xi32>, tensor<40x24xf32>) {
  ^bb0(%x: i32, %unused: i32, %also_unused: f32):
    %square = arith.muli %x, %x : i32
    %float = arith.sitofp %x : i32 to f32
    linalg.yield %square, %float : i32, f32
  } -> (tensor<40x24xi32>, tensor<40x24xf32>)

  %lowest = arith.constant -1.0e+30 : f32
  %window = tensor.empty() : tensor<3x3xf32>
  %pooled_empty = tensor.empty() : tensor<1x8x8x16xf32>
  %pooled_init = linalg.fill ins(%lowest : f32) outs(%pooled_empty : tensor<1x8x8x16xf32>) -> tensor<1x8x8x16xf32>
  %pooled = linalg.pooling_nhwc_max {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%image, %window : tensor<1x10x10x16xf32>, tensor<3x3xf32>) outs(%pooled_init : tensor<1x8x8x16xf32>) -> tensor<1x8x8x16xf32>
  return %turned, %both#0, %both#1, %pooled : tensor<96x64xf16>, tensor<40x24xi32>, tensor<40x24xf32>, tensor<1x8x8x16xf32>
}
