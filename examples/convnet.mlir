// Three 3x3 convolutions: one layer twice, then a wider one.
!image = tensor<16x32x32x128xf16>
!padded = tensor<16x34x34x128xf16>
!sums = tensor<16x32x32x128xf32>
!filter = tensor<128x3x3x128xf16>
!wide_filter = tensor<1024x3x3x128xf16>
!result = tensor<16x32x32x1024xf32>

func.func private @pad(%image: !image) -> !padded {
  %zero = arith.constant 0.0 : f16
  %padded = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %w: index, %c: index):
    tensor.yield %zero : f16
  } : !image to !padded
  return %padded : !padded
}

func.func private @layer(%image: !image, %filter: !filter) -> !image {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %padded = call @pad(%image) : (!image) -> !padded
  %sums = linalg.conv_2d_nhwc_fhwc ins(%padded, %filter : !padded, !filter)
      outs(%zeros : !sums) -> !sums
  %narrow = arith.truncf %sums : !sums to !image
  return %narrow : !image
}

func.func @net(%image: !image, %first: !filter, %second: !filter, %last: !wide_filter) -> !result {
  %once = call @layer(%image, %first) : (!image, !filter) -> !image
  %twice = call @layer(%once, %second) : (!image, !filter) -> !image
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %padded = call @pad(%twice) : (!image) -> !padded
  %result = linalg.conv_2d_nhwc_fhwc ins(%padded, %last : !padded, !wide_filter)
      outs(%zeros : !result) -> !result
  return %result : !result
}
