// Matvecs. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA
// RUN: %select --iree-gpu-test-target=sm_80 %s | filecheck %s --check-prefixes=CHECK,CUDA

// The rows alone fill the chip, so a workgroup is one subgroup.
// CHECK-LABEL: @many_rows(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 512], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 8], workgroup = [8, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 256], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 8], workgroup = [4, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 256], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
func.func @many_rows(%w: tensor<32000x4096xf16>, %x: tensor<4096xf16>, %y: tensor<32000xf32>, %out: memref<32000xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<32000x4096xf16>, tensor<4096xf16>) outs(%y : tensor<32000xf32>) -> tensor<32000xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<32000xf32> into memref<32000xf32>
  return
}

// A thread for each load of a row.
// CHECK-LABEL: @few_rows(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 8], workgroup = [16, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 8], workgroup = [16, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
func.func @few_rows(%w: tensor<16x8192xf16>, %x: tensor<8192xf16>, %y: tensor<16xf32>, %out: memref<16xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<16x8192xf16>, tensor<8192xf16>) outs(%y : tensor<16xf32>) -> tensor<16xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<16xf32> into memref<16xf32>
  return
}

// The threads are halved, so that each has more loads.
// CHECK-LABEL: @some_rows(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 2], [0, 1]], thread = [0, 8], workgroup = [16, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 4], [0, 1]], thread = [0, 8], workgroup = [16, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 4], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
func.func @some_rows(%w: tensor<1024x4096xf16>, %x: tensor<4096xf16>, %y: tensor<1024xf32>, %out: memref<1024xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<1024x4096xf16>, tensor<4096xf16>) outs(%y : tensor<1024xf32>) -> tensor<1024xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<1024xf32> into memref<1024xf32>
  return
}

// Wider loads would not divide the row among whole subgroups.
// CHECK-LABEL: @narrow_loads(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 64], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 1], workgroup = [8, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 64], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 2], workgroup = [4, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 64], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 2], workgroup = [1, 0]}>
func.func @narrow_loads(%w: tensor<4096x320xi8>, %x: tensor<320xi8>, %y: tensor<4096xi32>, %out: memref<4096xi32>) {
  %r = linalg.matvec ins(%w, %x : tensor<4096x320xi8>, tensor<320xi8>) outs(%y : tensor<4096xi32>) -> tensor<4096xi32>
  iree_codegen.store_to_buffer %r, %out : tensor<4096xi32> into memref<4096xi32>
  return
}

// A dynamic length is taken to be long.
// CHECK-LABEL: @dynamic_length(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 8192], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
func.func @dynamic_length(%w: tensor<128x?xf16>, %x: tensor<?xf16>, %y: tensor<128xf32>, %out: memref<128xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<128x?xf16>, tensor<?xf16>) outs(%y : tensor<128xf32>) -> tensor<128xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<128xf32> into memref<128xf32>
  return
}

// Dynamic rows go one to a workgroup.
// CHECK-LABEL: @dynamic_rows(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [512, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 8], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [512, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [512, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 8], workgroup = [1, 0]}>
func.func @dynamic_rows(%w: tensor<?x4096xf16>, %x: tensor<4096xf16>, %y: tensor<?xf32>, %out: memref<?xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<?x4096xf16>, tensor<4096xf16>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<?xf32> into memref<?xf32>
  return
}

// No subgroup divides the length, so each thread takes a row.
// CHECK-LABEL: @odd_length(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 4], thread = [8, 0], workgroup = [512, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 4], thread = [8, 0], workgroup = [256, 0]}>
// CUDA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA: lowering_config<{reduction = [0, 4], thread = [8, 0], workgroup = [256, 0]}>
func.func @odd_length(%w: tensor<4096x1000xf16>, %x: tensor<1000xf16>, %y: tensor<4096xf32>, %out: memref<4096xf32>) {
  %r = linalg.matvec ins(%w, %x : tensor<4096x1000xf16>, tensor<1000xf16>) outs(%y : tensor<4096xf32>) -> tensor<4096xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<4096xf32> into memref<4096xf32>
  return
}

// Loads are sized for the weights as they lie in memory.
// CHECK-LABEL: @dequantizing(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 64], [0, 1, 2]], partial_reduction = [0, 1, 128], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 2], workgroup = [8, 0, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 32], [0, 1, 2]], partial_reduction = [0, 1, 128], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 4], workgroup = [4, 0, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 32], [0, 1, 2]], partial_reduction = [0, 1, 128], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 4], workgroup = [1, 0, 0]}>
func.func @dequantizing(%q: tensor<4096x32x128xi4>, %scales: tensor<4096x32xf16>, %x: tensor<32x128xf16>, %y: tensor<4096xf16>, %out: memref<4096xf16>) {
  %empty = tensor.empty() : tensor<4096x32x128xf16>
  %w = linalg.generic {
      indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%q, %scales : tensor<4096x32x128xi4>, tensor<4096x32xf16>) outs(%empty : tensor<4096x32x128xf16>) {
  ^bb0(%a: i4, %s: f16, %o: f16):
    %f = arith.uitofp %a : i4 to f16
    %p = arith.mulf %f, %s : f16
    linalg.yield %p : f16
  } -> tensor<4096x32x128xf16>
  %r = linalg.generic {
      indexing_maps = [affine_map<(n, g, k) -> (g, k)>, affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<32x128xf16>, tensor<4096x32x128xf16>) outs(%y : tensor<4096xf16>) {
  ^bb0(%a: f16, %b: f16, %c: f16):
    %p = arith.mulf %a, %b : f16
    %s = arith.addf %c, %p : f16
    linalg.yield %s : f16
  } -> tensor<4096xf16>
  iree_codegen.store_to_buffer %r, %out : tensor<4096xf16> into memref<4096xf16>
  return
}
