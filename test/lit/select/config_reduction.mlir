// Sums, softmax and arg_compare. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA
// RUN: %select --iree-gpu-test-target=sm_80 %s | filecheck %s --check-prefixes=CHECK,CUDA

// One row to a workgroup.
// CHECK-LABEL: @row_sum(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 4], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 8], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 1024], subgroup_basis = [[1, 8], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
func.func @row_sum(%x: tensor<512x10240xf32>, %y: tensor<512xf32>, %out: memref<512xf32>) {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<512x10240xf32>) outs(%y : tensor<512xf32>) dimensions = [1]
  iree_codegen.store_to_buffer %r, %out : tensor<512xf32> into memref<512xf32>
  return
}

// The last loop is too short for a subgroup, but the two together are not.
// CHECK-LABEL: @two_loops(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [960, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 32], [0, 1, 2]], partial_reduction = [0, 1, 32], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 1], workgroup = [1, 0, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 32], [0, 1, 2]], partial_reduction = [0, 1, 32], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 1], workgroup = [1, 0, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 1, 32], [0, 1, 2]], partial_reduction = [0, 1, 32], subgroup_basis = [[1, 1, 1], [0, 1, 2]], thread = [0, 1, 1], workgroup = [1, 0, 0]}>
func.func @two_loops(%x: tensor<64x30x32xf32>, %y: tensor<64xf32>, %out: memref<64xf32>) {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<64x30x32xf32>) outs(%y : tensor<64xf32>) dimensions = [1, 2]
  iree_codegen.store_to_buffer %r, %out : tensor<64xf32> into memref<64xf32>
  return
}

// An outer reduction keeps its loads contiguous with a column to each thread.
// CHECK-LABEL: @column_sum(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [4, 0], thread = [0, 4], workgroup = [0, 256]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [4, 0], thread = [0, 4], workgroup = [0, 128]}>
// CUDA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA: lowering_config<{reduction = [4, 0], thread = [0, 4], workgroup = [0, 128]}>
func.func @column_sum(%x: tensor<4096x1024xf32>, %y: tensor<1024xf32>, %out: memref<1024xf32>) {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<4096x1024xf32>) outs(%y : tensor<1024xf32>) dimensions = [0]
  iree_codegen.store_to_buffer %r, %out : tensor<1024xf32> into memref<1024xf32>
  return
}

// NVIDIA's backend cannot shuffle 64 bits.
// CHECK-LABEL: @wide_elements(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 2048], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 2], workgroup = [1, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 2048], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 2], workgroup = [1, 0]}>
// CUDA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA: lowering_config<{reduction = [0, 4], thread = [1, 0], workgroup = [32, 0]}>
func.func @wide_elements(%x: tensor<64x4096xf64>, %y: tensor<64xf64>, %out: memref<64xf64>) {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<64x4096xf64>) outs(%y : tensor<64xf64>) dimensions = [1]
  iree_codegen.store_to_buffer %r, %out : tensor<64xf64> into memref<64xf64>
  return
}

// Threads share a reduction only if its result is stored.
// CHECK-LABEL: @not_stored(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{reduction = [0, 4], thread = [1, 0], workgroup = [64, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{reduction = [0, 4], thread = [4, 0], workgroup = [128, 0]}>
// CUDA-SAME: pipeline<TileAndFuse> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA: lowering_config<{reduction = [0, 4], thread = [4, 0], workgroup = [128, 0]}>
func.func @not_stored(%x: tensor<512x1024xf32>, %y: tensor<512xf32>) {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<512x1024xf32>) outs(%y : tensor<512xf32>) dimensions = [1]
  return
}

// Each of the three ops gets a config, and only the root a workgroup tile.
// CHECK-LABEL: @softmax(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 4]}>
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], serial = [0, 4096], subgroup_basis = [[1, 16], [0, 1]], thread = [0, 4]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4]}>
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], serial = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [1024, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4]}>
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], serial = [0, 4096], subgroup_basis = [[1, 32], [0, 1]], thread = [0, 4]}>
func.func @softmax(%x: tensor<32x4096xf32>, %y: tensor<32xf32>, %out: memref<32x4096xf32>) {
  %max = linalg.reduce { arith.maximumf } ins(%x : tensor<32x4096xf32>) outs(%y : tensor<32xf32>) dimensions = [1]
  %sum = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m)>, affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %max : tensor<32x4096xf32>, tensor<32xf32>) outs(%y : tensor<32xf32>) {
  ^bb0(%a: f32, %m: f32, %s: f32):
    %d = arith.subf %a, %m : f32
    %e = math.exp %d : f32
    %t = arith.addf %s, %e : f32
    linalg.yield %t : f32
  } -> tensor<32xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m)>, affine_map<(m, k) -> (m)>, affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %max, %sum : tensor<32x4096xf32>, tensor<32xf32>, tensor<32xf32>) outs(%x : tensor<32x4096xf32>) {
  ^bb0(%a: f32, %m: f32, %s: f32, %o: f32):
    %d = arith.subf %a, %m : f32
    %e = math.exp %d : f32
    %q = arith.divf %e, %s : f32
    linalg.yield %q : f32
  } -> tensor<32x4096xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<32x4096xf32> into memref<32x4096xf32>
  return
}

// It is shared like a sum.
// CHECK-LABEL: @arg_compare(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lowering_config<{lane_basis = [[1, 64], [0, 1]], partial_reduction = [0, 256], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 128], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
// CUDA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// CUDA{LITERAL}: lowering_config<{lane_basis = [[1, 32], [0, 1]], partial_reduction = [0, 128], subgroup_basis = [[1, 1], [0, 1]], thread = [0, 4], workgroup = [1, 0]}>
func.func @arg_compare(%x: tensor<4096x1024xf32>, %best: tensor<4096xf32>, %at: tensor<4096xi32>, %out: memref<4096xi32>) {
  %value, %r = iree_linalg_ext.arg_compare dimension(1)
      ins(%x : tensor<4096x1024xf32>) outs(%best, %at : tensor<4096xf32>, tensor<4096xi32>) {
  ^bb0(%a: f32, %b: f32):
    %more = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %more : i1
  } -> tensor<4096xf32>, tensor<4096xi32>
  iree_codegen.store_to_buffer %r, %out : tensor<4096xi32> into memref<4096xi32>
  return
}

// Or else each thread takes a row.
// CHECK-LABEL: @odd_arg_compare(
// CDNA-SAME: pipeline<TileAndFuse> workgroup_size = [128, 1, 1] subgroup_size = 64
// CDNA: lowering_config<{thread = [1, 0], workgroup = [128, 0]}>
// RDNA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 32
// RDNA: lowering_config<{thread = [1, 0], workgroup = [64, 0]}>
// CUDA-SAME: pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 32
// CUDA: lowering_config<{thread = [1, 0], workgroup = [64, 0]}>
func.func @odd_arg_compare(%x: tensor<256x1000xf32>, %best: tensor<256xf32>, %at: tensor<256xi32>, %out: memref<256xi32>) {
  %value, %r = iree_linalg_ext.arg_compare dimension(1)
      ins(%x : tensor<256x1000xf32>) outs(%best, %at : tensor<256xf32>, tensor<256xi32>) {
  ^bb0(%a: f32, %b: f32):
    %more = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %more : i1
  } -> tensor<256xf32>, tensor<256xi32>
  iree_codegen.store_to_buffer %r, %out : tensor<256xi32> into memref<256xi32>
  return
}
