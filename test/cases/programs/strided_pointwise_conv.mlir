// target: mi300x
// A 1x1 convolution with a stride of 2 that reaches selection unsliced, as ResNet-50's shortcuts do.
func.func @main(%filter: tensor<64x256xf32>, %image: tensor<2x256x15x15xf32>, %init: tensor<2x64x8x8xf32>)
    -> tensor<2x64x8x8xf32> {
  %sums = linalg.generic {
      indexing_maps = [affine_map<(n, f, h, w, c) -> (f, c)>,
                       affine_map<(n, f, h, w, c) -> (n, c, h * 2, w * 2)>,
                       affine_map<(n, f, h, w, c) -> (n, f, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%filter, %image : tensor<64x256xf32>, tensor<2x256x15x15xf32>) outs(%init : tensor<2x64x8x8xf32>) {
  ^bb0(%w: f32, %x: f32, %sum: f32):
    %product = arith.mulf %w, %x : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x64x8x8xf32>
  return %sums : tensor<2x64x8x8xf32>
}
