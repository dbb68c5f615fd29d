// Ops in which each thread has results of its own. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA

// Each thread takes 128 bits.
// CHECK-LABEL: @vectors(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 8], workgroup = [1, 512]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 8], workgroup = [1, 256]}>
func.func @vectors(%x: tensor<64x4096xf16>, %out: memref<64x4096xf16>) {
  %r = linalg.map { arith.addf } ins(%x, %x : tensor<64x4096xf16>, tensor<64x4096xf16>) outs(%x : tensor<64x4096xf16>)
  iree_codegen.store_to_buffer %r, %out : tensor<64x4096xf16> into memref<64x4096xf16>
  return
}

// A short inner loop leaves threads for the next.
// CHECK-LABEL: @short_rows(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 4], workgroup = [16, 16]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 4], workgroup = [8, 16]}>
func.func @short_rows(%x: tensor<512x16xf32>, %out: memref<512x16xf32>) {
  %r = linalg.map { arith.addf } ins(%x, %x : tensor<512x16xf32>, tensor<512x16xf32>) outs(%x : tensor<512x16xf32>)
  iree_codegen.store_to_buffer %r, %out : tensor<512x16xf32> into memref<512x16xf32>
  return
}

// No tile divides the loops, so a few threads idle.
// CHECK-LABEL: @ragged(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 1], workgroup = [64, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 1], workgroup = [32, 1]}>
func.func @ragged(%x: tensor<127x1021xf32>, %out: memref<127x1021xf32>) {
  %r = linalg.map { arith.addf } ins(%x, %x : tensor<127x1021xf32>, tensor<127x1021xf32>) outs(%x : tensor<127x1021xf32>)
  iree_codegen.store_to_buffer %r, %out : tensor<127x1021xf32> into memref<127x1021xf32>
  return
}

// With no static loop, the last takes all threads.
// CHECK-LABEL: @dynamic(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 1], workgroup = [1, 64]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 1], workgroup = [1, 32]}>
func.func @dynamic(%x: tensor<?x?xf32>, %out: memref<?x?xf32>) {
  %r = linalg.map { arith.addf } ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>)
  iree_codegen.store_to_buffer %r, %out : tensor<?x?xf32> into memref<?x?xf32>
  return
}

// A thread takes whole bytes.
// CHECK-LABEL: @nibbles(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [2, 8], workgroup = [32, 32]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [2, 8], workgroup = [16, 32]}>
func.func @nibbles(%x: tensor<128x96xi4>, %out: memref<128x96xi4>) {
  %r = linalg.map { arith.addi } ins(%x, %x : tensor<128x96xi4>, tensor<128x96xi4>) outs(%x : tensor<128x96xi4>)
  iree_codegen.store_to_buffer %r, %out : tensor<128x96xi4> into memref<128x96xi4>
  return
}

// A workgroup holds whole tiles of the packing that follows.
// CHECK-LABEL: @packed(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 1], workgroup = [64, 48]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 1], workgroup = [32, 48]}>
func.func @packed(%x: tensor<256x384xf32>, %into: tensor<16x8x16x48xf32>, %out: memref<16x8x16x48xf32>) {
  %twice = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<256x384xf32>) outs(%x : tensor<256x384xf32>) {
  ^bb0(%a: f32, %o: f32):
    %s = arith.addf %a, %a : f32
    linalg.yield %s : f32
  } -> tensor<256x384xf32>
  %r = linalg.pack %twice inner_dims_pos = [0, 1] inner_tiles = [16, 48] into %into : tensor<256x384xf32> -> tensor<16x8x16x48xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<16x8x16x48xf32> into memref<16x8x16x48xf32>
  return
}
