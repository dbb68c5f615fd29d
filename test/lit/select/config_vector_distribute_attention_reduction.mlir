// Attention without MMA: the configs of PV, of QK and of the op. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA

// One query is too few for an intrinsic.
// CHECK-LABEL: @decode(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [512, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lane_basis = [[1, 1, 1, 2, 32], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 2, 32], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 256], workgroup = [1, 1, 32, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lane_basis = [[1, 1, 1, 2, 16], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 2, 16], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 128], workgroup = [1, 1, 32, 0, 0]
func.func @decode(%q: tensor<32x1x128xf16>, %k: tensor<32x2048x128xf16>, %v: tensor<32x2048x128xf16>, %scale: f16,
    %acc: tensor<32x1x128xf32>, %max: tensor<32x1xf32>, %sum: tensor<32x1xf32>) -> tensor<32x1x128xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (b, m, n)>, affine_map<(b, m, n, k1, k2) -> (b, m)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<32x1x128xf16>, tensor<32x2048x128xf16>, tensor<32x2048x128xf16>, f16, tensor<32x1x128xf32>, tensor<32x1xf32>, tensor<32x1xf32>)
      -> (tensor<32x1x128xf32>, tensor<32x1xf32>, tensor<32x1xf32>)
  return %r#0 : tensor<32x1x128xf32>
}

// No intrinsic divides this length.
// CHECK-LABEL: @odd_length(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [64, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lane_basis = [[1, 1, 1, 1, 4], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 1], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 1, 4], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 1], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 4], workgroup = [1, 1, 16, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [32, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lane_basis = [[1, 1, 1, 1, 4], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 1], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 1, 4], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 1], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 4], workgroup = [1, 1, 16, 0, 0]
func.func @odd_length(%q: tensor<6x1500x64xf16>, %k: tensor<6x1500x64xf16>, %v: tensor<6x1500x64xf16>, %scale: f16,
    %acc: tensor<6x1500x64xf32>, %max: tensor<6x1500xf32>, %sum: tensor<6x1500xf32>) -> tensor<6x1500x64xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (b, m, n)>, affine_map<(b, m, n, k1, k2) -> (b, m)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<6x1500x64xf16>, tensor<6x1500x64xf16>, tensor<6x1500x64xf16>, f16, tensor<6x1500x64xf32>, tensor<6x1500xf32>, tensor<6x1500xf32>)
      -> (tensor<6x1500x64xf32>, tensor<6x1500xf32>, tensor<6x1500xf32>)
  return %r#0 : tensor<6x1500x64xf32>
}

// Nor is one used where the length is dynamic.
// CHECK-LABEL: @dynamic_length(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [512, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: lane_basis = [[1, 1, 1, 1, 64], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 1, 64], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// CDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 512], workgroup = [1, 1, 16, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: lane_basis = [[1, 1, 1, 1, 32], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 3, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: lane_basis = [[1, 1, 1, 1, 32], [1, 0, 3, 4]], subgroup_basis = [[1, 1, 1, 1, 8], [0, 1, 2, 4]], thread = [0, 0, 8, 0]
// RDNA-SAME{LITERAL}: partial_reduction = [0, 0, 0, 0, 256], workgroup = [1, 1, 16, 0, 0]
func.func @dynamic_length(%q: tensor<8x64x64xf16>, %k: tensor<8x?x64xf16>, %v: tensor<8x?x64xf16>, %scale: f16,
    %mask: tensor<64x?xi1>, %acc: tensor<8x64x64xf32>, %max: tensor<8x64xf32>, %sum: tensor<8x64xf32>) -> tensor<8x64x64xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %mask, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (m, k2)>, affine_map<(b, m, n, k1, k2) -> (b, m, n)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>, affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<8x64x64xf16>, tensor<8x?x64xf16>, tensor<8x?x64xf16>, f16, tensor<64x?xi1>, tensor<8x64x64xf32>, tensor<8x64xf32>, tensor<8x64xf32>)
      -> (tensor<8x64x64xf32>, tensor<8x64xf32>, tensor<8x64xf32>)
  return %r#0 : tensor<8x64x64xf32>
}
