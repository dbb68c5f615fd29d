// Convolutions and pooling without MMA. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA
// RUN: %select --iree-gpu-test-target=mi300x@hip --iree-codegen-llvmgpu-use-tile-and-fuse-convolution=false --iree-codegen-llvmgpu-vectorize-pipeline %s | filecheck %s --check-prefixes=CHECK,OLDER

// CHECK-LABEL: @channels_last(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 4], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 1, 2, 32, 0, 0, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 4], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 1, 1, 32, 0, 0, 0]}>
// OLDER-SAME: pipeline<Vectorize> workgroup_size = [8, 8, 1]
// OLDER: lowering_config<tile_sizes = {{\[\[}}1, 2, 16, 32, 1, 1, 4], [0, 1, 0, 0]]>
func.func @channels_last(%a: tensor<1x18x18x8xi32>, %b: tensor<3x3x8x32xi32>, %c: tensor<1x16x16x32xi32>) -> tensor<1x16x16x32xi32> {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<1x18x18x8xi32>, tensor<3x3x8x32xi32>) outs(%c : tensor<1x16x16x32xi32>) -> tensor<1x16x16x32xi32>
  return %r : tensor<1x16x16x32xi32>
}

// CHECK-LABEL: @channels_first(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 3], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 1, 2, 32, 0, 0, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 3], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 1, 1, 32, 0, 0, 0]}>
// OLDER-SAME: pipeline<Vectorize> workgroup_size = [8, 8, 1]
// OLDER: lowering_config<tile_sizes = {{\[\[}}1, 2, 16, 32, 4, 1, 1], [0, 0, 1, 0]]>
func.func @channels_first(%a: tensor<1x8x18x34xi32>, %b: tensor<32x8x3x3xi32>, %c: tensor<1x32x16x32xi32>) -> tensor<1x32x16x32xi32> {
  %r = linalg.conv_2d_nchw_fchw
      ins(%a, %b : tensor<1x8x18x34xi32>, tensor<32x8x3x3xi32>) outs(%c : tensor<1x32x16x32xi32>) -> tensor<1x32x16x32xi32>
  return %r : tensor<1x32x16x32xi32>
}

// Two threads' vectors do not divide its channels, so the older strategy passes.
// CHECK-LABEL: @few_channels(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 4], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 2, 16, 2, 0, 0, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 0, 1, 3, 4], thread = [1, 1, 1, 1, 0, 0, 0], workgroup = [1, 1, 16, 2, 0, 0, 0]}>
// OLDER-SAME: pipeline<Distribute> workgroup_size = [128, 1, 1] subgroup_size = 64
// OLDER: lowering_config<tile_sizes = {{\[\[}}0, 1, 1, 128, 4, 4, 4]]>
func.func @few_channels(%a: tensor<1x18x18x8xi32>, %b: tensor<3x3x8x6xi32>, %c: tensor<1x16x16x6xi32>) -> tensor<1x16x16x6xi32> {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<1x18x18x8xi32>, tensor<3x3x8x6xi32>) outs(%c : tensor<1x16x16x6xi32>) -> tensor<1x16x16x6xi32>
  return %r : tensor<1x16x16x6xi32>
}

// CHECK-LABEL: @depthwise(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 0, 3, 3], thread = [1, 1, 1, 1, 0, 0], workgroup = [1, 1, 2, 32, 0, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 0, 3, 3], thread = [1, 1, 1, 1, 0, 0], workgroup = [1, 1, 1, 32, 0, 0]}>
// OLDER-SAME: pipeline<Distribute> workgroup_size = [128, 1, 1] subgroup_size = 64
// OLDER: lowering_config<tile_sizes = {{\[\[}}0, 1, 1, 128, 4, 4]]>
func.func @depthwise(%a: tensor<1x30x30x96xf16>, %b: tensor<3x3x96xf16>, %c: tensor<1x28x28x96xf16>) -> tensor<1x28x28x96xf16> {
  %r = linalg.depthwise_conv_2d_nhwc_hwc
      ins(%a, %b : tensor<1x30x30x96xf16>, tensor<3x3x96xf16>) outs(%c : tensor<1x28x28x96xf16>) -> tensor<1x28x28x96xf16>
  return %r : tensor<1x28x28x96xf16>
}

// CHECK-LABEL: @pooling(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 0, 3, 3], thread = [1, 1, 1, 1, 0, 0], workgroup = [1, 1, 1, 64, 0, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 0, 3, 3], thread = [1, 1, 1, 1, 0, 0], workgroup = [1, 1, 1, 32, 0, 0]}>
// OLDER-SAME: pipeline<Distribute> workgroup_size = [128, 1, 1] subgroup_size = 64
// OLDER: lowering_config<tile_sizes = {{\[\[}}0, 1, 1, 128, 4, 4]]>
func.func @pooling(%a: tensor<1x57x57x64xf32>, %b: tensor<3x3xf32>, %c: tensor<1x28x28x64xf32>) -> tensor<1x28x28x64xf32> {
  %r = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%a, %b : tensor<1x57x57x64xf32>, tensor<3x3xf32>) outs(%c : tensor<1x28x28x64xf32>) -> tensor<1x28x28x64xf32>
  return %r : tensor<1x28x28x64xf32>
}
