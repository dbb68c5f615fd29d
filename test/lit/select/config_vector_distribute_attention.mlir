// Attention with MMA: the configs of PV, of QK and of the op. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=mi300x@hip %s | filecheck %s --check-prefixes=CHECK,CDNA
// RUN: %select --iree-gpu-test-target=gfx1100 %s | filecheck %s --check-prefixes=CHECK,RDNA

// Subgroups split the queries.
// CHECK-LABEL: @self_attention(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16, col_major = true>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// CDNA-SAME{LITERAL}: mma_kind = #iree_gpu.virtual_mma_layout<VMFMA_F32_16x16x32_F16, col_major = true>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// CDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 64], workgroup = [1, 64, 64, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// RDNA-SAME{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// RDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 64], workgroup = [1, 64, 64, 0, 0]
func.func @self_attention(%q: tensor<12x1024x64xf16>, %k: tensor<12x1024x64xf16>, %v: tensor<12x1024x64xf16>, %scale: f16,
    %acc: tensor<12x1024x64xf32>, %max: tensor<12x1024xf32>, %sum: tensor<12x1024xf32>) -> tensor<12x1024x64xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (b, m, n)>, affine_map<(b, m, n, k1, k2) -> (b, m)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<12x1024x64xf16>, tensor<12x1024x64xf16>, tensor<12x1024x64xf16>, f16, tensor<12x1024x64xf32>, tensor<12x1024xf32>, tensor<12x1024xf32>)
      -> (tensor<12x1024x64xf32>, tensor<12x1024xf32>, tensor<12x1024xf32>)
  return %r#0 : tensor<12x1024x64xf32>
}

// Wide heads fill shared memory, so the tile shrinks.
// CHECK-LABEL: @wide_head(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16, col_major = true>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// CDNA-SAME{LITERAL}: mma_kind = #iree_gpu.virtual_mma_layout<VMFMA_F32_16x16x32_F16, col_major = true>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// CDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 32], workgroup = [1, 64, 16, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// RDNA-SAME{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// RDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 32], workgroup = [1, 64, 16, 0, 0]
func.func @wide_head(%q: tensor<4x512x256xf16>, %k: tensor<4x512x256xf16>, %v: tensor<4x512x256xf16>, %scale: f16,
    %acc: tensor<4x512x256xf32>, %max: tensor<4x512xf32>, %sum: tensor<4x512xf32>) -> tensor<4x512x256xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (b, m, n)>, affine_map<(b, m, n, k1, k2) -> (b, m)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<4x512x256xf16>, tensor<4x512x256xf16>, tensor<4x512x256xf16>, f16, tensor<4x512x256xf32>, tensor<4x512xf32>, tensor<4x512xf32>)
      -> (tensor<4x512x256xf32>, tensor<4x512xf32>, tensor<4x512xf32>)
  return %r#0 : tensor<4x512x256xf32>
}

// A mask changes no tile.
// CHECK-LABEL: @masked(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_BF16, col_major = true>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// CDNA-SAME{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_BF16, col_major = true>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// CDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 64], workgroup = [1, 64, 64, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_BF16>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 2, 4]]
// RDNA-SAME{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_BF16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1], [0, 1, 3, 4]]
// RDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 64], workgroup = [1, 64, 64, 0, 0]
func.func @masked(%q: tensor<8x256x128xbf16>, %k: tensor<8x256x128xbf16>, %v: tensor<8x256x128xbf16>, %scale: bf16,
    %mask: tensor<256x256xi1>, %acc: tensor<8x256x128xf32>, %max: tensor<8x256xf32>, %sum: tensor<8x256xf32>) -> tensor<8x256x128xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %mask, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, m, n, k1, k2) -> (b, m, k1)>, affine_map<(b, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, m, n, k1, k2) -> ()>,
      affine_map<(b, m, n, k1, k2) -> (m, k2)>, affine_map<(b, m, n, k1, k2) -> (b, m, n)>,
      affine_map<(b, m, n, k1, k2) -> (b, m)>, affine_map<(b, m, n, k1, k2) -> (b, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<8x256x128xbf16>, tensor<8x256x128xbf16>, tensor<8x256x128xbf16>, bf16, tensor<256x256xi1>, tensor<8x256x128xf32>, tensor<8x256xf32>, tensor<8x256xf32>)
      -> (tensor<8x256x128xf32>, tensor<8x256xf32>, tensor<8x256xf32>)
  return %r#0 : tensor<8x256x128xf32>
}

// The queries of a group share the keys, and count as rows.
// CHECK-LABEL: @grouped(
// CDNA-SAME: pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64
// CDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16, col_major = true>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1, 1], [0, 1, 2, 3, 5]]
// CDNA-SAME{LITERAL}: mma_kind = #iree_gpu.virtual_mma_layout<VMFMA_F32_16x16x32_F16, col_major = true>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1, 1], [0, 1, 2, 4, 5]]
// CDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 0, 64], workgroup = [1, 4, 16, 64, 0, 0]
// RDNA-SAME: pipeline<VectorDistribute> workgroup_size = [128, 1, 1] subgroup_size = 32
// RDNA{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [1], promotion_types = [#iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1, 1], [0, 1, 2, 3, 5]]
// RDNA-SAME{LITERAL}: mma_kind = #iree_gpu.mma_layout<WMMAR3_F32_16x16x16_F16>, promote_operands = [0, 1], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], subgroup_basis = [[1, 4, 1, 1, 1, 1], [0, 1, 2, 4, 5]]
// RDNA-SAME{LITERAL}: promote_operands = [0, 1, 2], promotion_types = [#iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config, #iree_gpu.derived_thread_config], reduction = [0, 0, 0, 0, 0, 64], workgroup = [1, 4, 16, 64, 0, 0]
func.func @grouped(%q: tensor<8x4x16x128xf16>, %k: tensor<8x2048x128xf16>, %v: tensor<8x2048x128xf16>, %scale: f16,
    %acc: tensor<8x4x16x128xf32>, %max: tensor<8x4x16xf32>, %sum: tensor<8x4x16xf32>) -> tensor<8x4x16x128xf32> {
  %r:3 = "iree_linalg_ext.online_attention"(%q, %k, %v, %scale, %acc, %max, %sum) <{indexing_maps = [
      affine_map<(b, g, m, n, k1, k2) -> (b, g, m, k1)>, affine_map<(b, g, m, n, k1, k2) -> (b, k2, k1)>,
      affine_map<(b, g, m, n, k1, k2) -> (b, k2, n)>, affine_map<(b, g, m, n, k1, k2) -> ()>,
      affine_map<(b, g, m, n, k1, k2) -> (b, g, m, n)>, affine_map<(b, g, m, n, k1, k2) -> (b, g, m)>,
      affine_map<(b, g, m, n, k1, k2) -> (b, g, m)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (tensor<8x4x16x128xf16>, tensor<8x2048x128xf16>, tensor<8x2048x128xf16>, f16, tensor<8x4x16x128xf32>, tensor<8x4x16xf32>, tensor<8x4x16xf32>)
      -> (tensor<8x4x16x128xf32>, tensor<8x4x16xf32>, tensor<8x4x16xf32>)
  return %r#0 : tensor<8x4x16x128xf32>
}
