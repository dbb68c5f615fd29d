// Transposes, scatters, FFTs, Winograd transforms and the default. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA

// A square goes through shared memory.
// CHECK-LABEL: @transpose(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [8, 32, 1] subgroup_size = 64
// CDNA: lowering_config<{promote_operands = [0], thread = [1, 4], workgroup = [32, 32]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [8, 32, 1] subgroup_size = 32
// RDNA: lowering_config<{promote_operands = [0], thread = [1, 4], workgroup = [32, 32]}>
func.func @transpose(%a: tensor<256x96xf32>, %c: tensor<96x256xf32>) -> tensor<96x256xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a : tensor<256x96xf32>) outs(%c : tensor<96x256xf32>) {
  ^bb0(%x: f32, %out: f32):
    linalg.yield %x : f32
  } -> tensor<96x256xf32>
  return %r : tensor<96x256xf32>
}

// The square does not divide it, so it is an elementwise op.
// CHECK-LABEL: @ragged_transpose(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 4], workgroup = [1, 256]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 4], workgroup = [1, 128]}>
func.func @ragged_transpose(%a: tensor<256x100xf32>, %c: tensor<100x256xf32>) -> tensor<100x256xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a : tensor<256x100xf32>) outs(%c : tensor<100x256xf32>) {
  ^bb0(%x: f32, %out: f32):
    linalg.yield %x : f32
  } -> tensor<100x256xf32>
  return %r : tensor<100x256xf32>
}

// A thread copies 128 bits.
// CHECK-LABEL: @scatter(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 8], workgroup = [1, 512]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 8], workgroup = [1, 256]}>
func.func @scatter(%rows: tensor<48x2048xf16>, %at: tensor<48xi32>, %cache: tensor<1024x2048xf16>) -> tensor<1024x2048xf16> {
  %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)
      ins(%rows, %at : tensor<48x2048xf16>, tensor<48xi32>) outs(%cache : tensor<1024x2048xf16>) {
  ^bb0(%new: f16, %old: f16):
    iree_linalg_ext.yield %new : f16
  } -> tensor<1024x2048xf16>
  return %r : tensor<1024x2048xf16>
}

// A workgroup may not hold whole slices, so it takes half of each.
// CHECK-LABEL: @scatter_of_short_rows(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 8], workgroup = [16, 16]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 8], workgroup = [8, 16]}>
func.func @scatter_of_short_rows(%rows: tensor<48x32xf16>, %at: tensor<48xi32>, %cache: tensor<1024x32xf16>) -> tensor<1024x32xf16> {
  %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)
      ins(%rows, %at : tensor<48x32xf16>, tensor<48xi32>) outs(%cache : tensor<1024x32xf16>) {
  ^bb0(%new: f16, %old: f16):
    iree_linalg_ext.yield %new : f16
  } -> tensor<1024x32xf16>
  return %r : tensor<1024x32xf16>
}

// Only the default keeps repeated indices in order.
// CHECK-LABEL: @scatter_with_repeats(
// CHECK-SAME: pipeline<Distribute> workgroup_size = [1, 1, 1]
// CHECK: lowering_config<tile_sizes = {{\[\[}}]]>
func.func @scatter_with_repeats(%rows: tensor<48x2048xf16>, %at: tensor<48xi32>, %cache: tensor<1024x2048xf16>) -> tensor<1024x2048xf16> {
  %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false)
      ins(%rows, %at : tensor<48x2048xf16>, tensor<48xi32>) outs(%cache : tensor<1024x2048xf16>) {
  ^bb0(%new: f16, %old: f16):
    iree_linalg_ext.yield %new : f16
  } -> tensor<1024x2048xf16>
  return %r : tensor<1024x2048xf16>
}

// A workgroup merges one run of 2^3.
// CHECK-LABEL: @fft(
// CDNA-SAME: pipeline<Distribute> workgroup_size = [64, 1, 1]
// CDNA: lowering_config<tile_sizes = {{\[\[}}1, 8]]>
// RDNA-SAME: pipeline<Distribute> workgroup_size = [32, 1, 1]
// RDNA: lowering_config<tile_sizes = {{\[\[}}1, 8]]>
func.func @fft(%re: tensor<16x64xf32>, %im: tensor<16x64xf32>, %cos: tensor<4xf32>, %sin: tensor<4xf32>) -> (tensor<16x64xf32>, tensor<16x64xf32>) {
  %stage = arith.constant 3 : index
  %r:2 = iree_linalg_ext.fft ins(%stage, %cos, %sin : index, tensor<4xf32>, tensor<4xf32>)
      outs(%re, %im : tensor<16x64xf32>, tensor<16x64xf32>) : tensor<16x64xf32>, tensor<16x64xf32>
  return %r#0, %r#1 : tensor<16x64xf32>, tensor<16x64xf32>
}

// CHECK-LABEL: @winograd_input(
// CHECK-SAME: pipeline<WinogradVectorize> workgroup_size = [32, 4, 4]
// CHECK: lowering_config<tile_sizes = {{\[\[}}1, 4, 4, 32], [1, 1, 1, 1]]>
func.func @winograd_input(%a: tensor<1x26x26x32xf16>, %c: tensor<8x8x1x4x4x32xf16>) -> tensor<8x8x1x4x4x32xf16> {
  %r = iree_linalg_ext.winograd.input_transform output_tile_size(6) kernel_size(3) image_dimensions([1, 2])
      ins(%a : tensor<1x26x26x32xf16>) outs(%c : tensor<8x8x1x4x4x32xf16>) -> tensor<8x8x1x4x4x32xf16>
  return %r : tensor<8x8x1x4x4x32xf16>
}

// CHECK-LABEL: @winograd_filter(
// CHECK-SAME: pipeline<WinogradVectorize> workgroup_size = [16, 32, 1]
// CHECK: lowering_config<tile_sizes = {{\[\[}}32, 16], [1, 1]]>
func.func @winograd_filter(%a: tensor<3x3x32x64xf16>, %c: tensor<8x8x32x64xf16>) -> tensor<8x8x32x64xf16> {
  %r = iree_linalg_ext.winograd.filter_transform output_tile_size(6) kernel_size(3) kernel_dimensions([0, 1])
      ins(%a : tensor<3x3x32x64xf16>) outs(%c : tensor<8x8x32x64xf16>) -> tensor<8x8x32x64xf16>
  return %r : tensor<8x8x32x64xf16>
}

// The default gives each thread a row.
// CHECK-LABEL: @scan(
// CDNA-SAME: pipeline<Distribute> workgroup_size = [128, 1, 1] subgroup_size = 64
// CDNA: lowering_config<tile_sizes = {{\[\[}}128]]>
// RDNA-SAME: pipeline<Distribute> workgroup_size = [64, 1, 1] subgroup_size = 32
// RDNA: lowering_config<tile_sizes = {{\[\[}}64]]>
func.func @scan(%a: tensor<512x40xf32>, %c: tensor<512x40xf32>, %start: tensor<512xf32>) -> tensor<512x40xf32> {
  %r:2 = iree_linalg_ext.scan dimension(1) inclusive(true)
      ins(%a : tensor<512x40xf32>) outs(%c, %start : tensor<512x40xf32>, tensor<512xf32>) {
  ^bb0(%x: f32, %y: f32):
    %sum = arith.addf %x, %y : f32
    iree_linalg_ext.yield %sum : f32
  } -> tensor<512x40xf32>, tensor<512xf32>
  return %r#0 : tensor<512x40xf32>
}

// Nothing is computed.
// CHECK-LABEL: @no_root(
// CHECK-SAME: no_pipeline
func.func @no_root(%a: tensor<8xf32>) -> tensor<8xf32> {
  return %a : tensor<8xf32>
}
