// Contractions that no intrinsic serves. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA
// RUN: %select --iree-gpu-test-target=sm_75 %s | filecheck %s --check-prefixes=CHECK,NVIDIA

// The first tile of the table that divides it. The largest is for subgroups of 64 only.
// CHECK-LABEL: @aligned(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 16, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 64], thread = [1, 8, 0], workgroup = [64, 128, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 32], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 32], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
func.func @aligned(%a: tensor<256x128xi32>, %b: tensor<128x512xi32>, %c: tensor<256x512xi32>) -> tensor<256x512xi32> {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x128xi32>, tensor<128x512xi32>) outs(%c : tensor<256x512xi32>) -> tensor<256x512xi32>
  return %r : tensor<256x512xi32>
}

// A short K rules out the earlier tiles.
// CHECK-LABEL: @short_k(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 4], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 4], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 4], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
func.func @short_k(%a: tensor<256x12xi32>, %b: tensor<12x512xi32>, %c: tensor<256x512xi32>) -> tensor<256x512xi32> {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x12xi32>, tensor<12x512xi32>) outs(%c : tensor<256x512xi32>) -> tensor<256x512xi32>
  return %r : tensor<256x512xi32>
}

// No tile divides it: the first, with a K step that does.
// CHECK-LABEL: @ragged(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 16, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 8], thread = [1, 8, 0], workgroup = [64, 128, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 8], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 8], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
func.func @ragged(%a: tensor<100x24xi32>, %b: tensor<24x300xi32>, %c: tensor<100x300xi32>) -> tensor<100x300xi32> {
  %r = linalg.matmul
      ins(%a, %b : tensor<100x24xi32>, tensor<24x300xi32>) outs(%c : tensor<100x300xi32>) -> tensor<100x300xi32>
  return %r : tensor<100x300xi32>
}

// One subgroup covers the result.
// CHECK-LABEL: @tiny(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [4, 8, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 4], thread = [2, 1, 0], workgroup = [8, 4, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [4, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 4], thread = [2, 1, 0], workgroup = [8, 4, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [4, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 4], thread = [2, 1, 0], workgroup = [8, 4, 1]}>
func.func @tiny(%a: tensor<4x64xi32>, %b: tensor<64x8xi32>, %c: tensor<4x8xi32>) -> tensor<4x8xi32> {
  %r = linalg.matmul
      ins(%a, %b : tensor<4x64xi32>, tensor<64x8xi32>) outs(%c : tensor<4x8xi32>) -> tensor<4x8xi32>
  return %r : tensor<4x8xi32>
}

// Of unknown length, K goes in steps of 1.
// CHECK-LABEL: @dynamic_k(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 16, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 1], thread = [1, 8, 0], workgroup = [64, 128, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 1], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 1], thread = [1, 16, 0], workgroup = [32, 128, 1]}>
func.func @dynamic_k(%a: tensor<256x?xi32>, %b: tensor<?x512xi32>, %c: tensor<256x512xi32>) -> tensor<256x512xi32> {
  %r = linalg.matmul
      ins(%a, %b : tensor<256x?xi32>, tensor<?x512xi32>) outs(%c : tensor<256x512xi32>) -> tensor<256x512xi32>
  return %r : tensor<256x512xi32>
}

// A workgroup takes one of the batch.
// CHECK-LABEL: @batch(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 0, 0, 32], thread = [1, 1, 16, 0], workgroup = [1, 32, 128, 1]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 0, 0, 32], thread = [1, 1, 16, 0], workgroup = [1, 32, 128, 1]}>
// NVIDIA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 8, 1] subgroup_size = 32
// NVIDIA: lowering_config<{reduction = [0, 0, 0, 32], thread = [1, 1, 16, 0], workgroup = [1, 32, 128, 1]}>
func.func @batch(%a: tensor<6x64x32xi32>, %b: tensor<6x32x128xi32>, %c: tensor<6x64x128xi32>) -> tensor<6x64x128xi32> {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<6x64x32xi32>, tensor<6x32x128xi32>) outs(%c : tensor<6x64x128xi32>) -> tensor<6x64x128xi32>
  return %r : tensor<6x64x128xi32>
}
