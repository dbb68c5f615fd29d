// Padding, distribution, intrinsics and refusals. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx942 %s | filecheck %s

// M and N are rounded up to 128, or else to 32, unless K is not contiguous in the LHS.

// CHECK-LABEL: @m_129(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 128, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @m_129(%a: tensor<129x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<129x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<129x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<129x1024xf32>) -> tensor<129x1024xf32>
  return
}

// CHECK-LABEL: @m_128(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @m_128(%a: tensor<128x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<128x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<128x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<128x1024xf32>) -> tensor<128x1024xf32>
  return
}

// CHECK-LABEL: @m_33(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 64, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 2, 0], workgroup = [64, 64, 0]}>
func.func @m_33(%a: tensor<33x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<33x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<33x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<33x1024xf32>) -> tensor<33x1024xf32>
  return
}

// CHECK-LABEL: @m_32(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 2, 0], workgroup = [32, 64, 0]}>
func.func @m_32(%a: tensor<32x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<32x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<32x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<32x1024xf32>) -> tensor<32x1024xf32>
  return
}

// CHECK-LABEL: @m_144(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 128, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @m_144(%a: tensor<144x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<144x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<144x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<144x1024xf32>) -> tensor<144x1024xf32>
  return
}

// CHECK-LABEL: @m_144_transposed(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 4, 0], workgroup = [16, 128, 0]}>
func.func @m_144_transposed(%a: tensor<512x144xf16>, %b: tensor<512x1024xf16>, %c: tensor<144x1024xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
          affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<512x144xf16>, tensor<512x1024xf16>) outs(%c : tensor<144x1024xf32>) -> tensor<144x1024xf32>
  return
}

// CHECK-LABEL: @k_prime(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [64, 128, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @k_prime(%a: tensor<512x509xf16>, %b: tensor<509x512xf16>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x509xf16>, tensor<509x512xf16>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// Up to 4 rows are left to the matvec pipeline. Up to 8 use the sparse unit if K allows.

// CHECK-LABEL: @m_4(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @m_4(%a: tensor<4x80xf16>, %b: tensor<80x1024xf16>, %c: tensor<4x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<4x80xf16>, tensor<80x1024xf16>) outs(%c : tensor<4x1024xf32>) -> tensor<4x1024xf32>
  return
}

// CHECK-LABEL: @m_5(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [16, 64, 16], promote_operands = [0, 1], reduction = [0, 0, 1], subgroup = [1, 2, 0], workgroup = [16, 64, 0]}>
func.func @m_5(%a: tensor<5x80xf16>, %b: tensor<80x1024xf16>, %c: tensor<5x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<5x80xf16>, tensor<80x1024xf16>) outs(%c : tensor<5x1024xf32>) -> tensor<5x1024xf32>
  return
}

// CHECK-LABEL: @m_8_sparse(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.virtual_mma_layout<VDMFMA_F32_8x16x64x2_F16>, promote_operands = [0, 1], reduction = [0, 0, 4], subgroup = [1, 2, 0], workgroup = [8, 64, 0]}>
func.func @m_8_sparse(%a: tensor<8x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<8x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<8x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<8x1024xf32>) -> tensor<8x1024xf32>
  return
}

// CHECK-LABEL: @m_9(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [16, 64, 128], promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 2, 0], workgroup = [16, 64, 0]}>
func.func @m_9(%a: tensor<9x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<9x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<9x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<9x1024xf32>) -> tensor<9x1024xf32>
  return
}

// An accumulator that is updated in place counts against shared memory.

// CHECK-LABEL: @fits(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @fits(%a: tensor<1024x512xf16>, %b: tensor<512x1024xf16>, %c: tensor<1024x1024xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return
}

// CHECK-LABEL: @shrinks(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 4, 0], workgroup = [32, 128, 0]}>
func.func @shrinks(%a: tensor<1024x512xf16>, %b: tensor<512x1024xf16>, %out: memref<1024x1024xf32>) {
  %c = iree_codegen.load_from_buffer %out : memref<1024x1024xf32> -> tensor<1024x1024xf32>
  %r = linalg.matmul
      ins(%a, %b : tensor<1024x512xf16>, tensor<512x1024xf16>) outs(%c : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<1024x1024xf32> into memref<1024x1024xf32>
  return
}

// A side four times as long as the other takes the tiles that are left over.

// CHECK-LABEL: @balanced(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 1, 0], workgroup = [64, 16, 0]}>
func.func @balanced(%a: tensor<512x128xf16>, %b: tensor<512x496xf16>, %c: tensor<128x496xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
          affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<512x128xf16>, tensor<512x496xf16>) outs(%c : tensor<128x496xf32>) -> tensor<128x496xf32>
  return
}

// CHECK-LABEL: @imbalanced(
// CHECK-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [1, 1, 0], workgroup = [32, 16, 0]}>
func.func @imbalanced(%a: tensor<512x128xf16>, %b: tensor<512x528xf16>, %c: tensor<128x528xf32>) {
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
          affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<512x128xf16>, tensor<512x528xf16>) outs(%c : tensor<128x528xf32>) -> tensor<128x528xf32>
  return
}

// A workgroup takes several batch elements only if M and N are both below the intrinsic's.

// CHECK-LABEL: @tiny_batch_of_8(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [4, 16, 16, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 4], subgroup = [0, 1, 1, 0], workgroup = [4, 16, 16, 0]}>
func.func @tiny_batch_of_8(%a: tensor<8x12x64xf16>, %b: tensor<8x64x12xf16>, %c: tensor<8x12x12xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<8x12x64xf16>, tensor<8x64x12xf16>) outs(%c : tensor<8x12x12xf32>) -> tensor<8x12x12xf32>
  return
}

// CHECK-LABEL: @tiny_batch_of_6(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [2, 16, 16, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 4], subgroup = [0, 1, 1, 0], workgroup = [2, 16, 16, 0]}>
func.func @tiny_batch_of_6(%a: tensor<6x12x64xf16>, %b: tensor<6x64x12xf16>, %c: tensor<6x12x12xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<6x12x64xf16>, tensor<6x64x12xf16>) outs(%c : tensor<6x12x12xf32>) -> tensor<6x12x12xf32>
  return
}

// CHECK-LABEL: @batch_of_8(
// CHECK-SAME: workgroup_size = [64, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [1, 16, 16, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 4], subgroup = [0, 1, 1, 0], workgroup = [1, 16, 16, 0]}>
func.func @batch_of_8(%a: tensor<8x16x64xf16>, %b: tensor<8x64x12xf16>, %c: tensor<8x16x12xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<8x16x64xf16>, tensor<8x64x12xf16>) outs(%c : tensor<8x16x12xf32>) -> tensor<8x16x12xf32>
  return
}

// Several loops in one role.

// CHECK-LABEL: @two_of_each(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4, 2], subgroup = [2, 2, 1, 2, 0, 0], workgroup = [2, 2, 32, 64, 0, 0]}>
func.func @two_of_each(%a: tensor<6x32x4x32xf16>, %b: tensor<4x64x4x32xf16>, %c: tensor<6x4x32x64xf32>) {
  %r = linalg.contract indexing_maps = [affine_map<(a, c, m, n, l, k) -> (a, m, l, k)>,
          affine_map<(a, c, m, n, l, k) -> (c, n, l, k)>,
          affine_map<(a, c, m, n, l, k) -> (a, c, m, n)>]
      ins(%a, %b : tensor<6x32x4x32xf16>, tensor<4x64x4x32xf16>) outs(%c : tensor<6x4x32x64xf32>) -> tensor<6x4x32x64xf32>
  return
}

// A dynamic size is fine outside the innermost M, N and K, if nothing needs padding.

// CHECK-LABEL: @dynamic_batch(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 8], subgroup = [0, 2, 4, 0], workgroup = [1, 64, 128, 0]}>
func.func @dynamic_batch(%a: tensor<?x256x256xf16>, %b: tensor<?x256x256xf16>, %c: tensor<?x256x256xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<?x256x256xf16>, tensor<?x256x256xf16>) outs(%c : tensor<?x256x256xf32>) -> tensor<?x256x256xf32>
  return
}

// CHECK-LABEL: @dynamic_batch_unaligned(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @dynamic_batch_unaligned(%a: tensor<?x250x256xf16>, %b: tensor<?x256x256xf16>, %c: tensor<?x250x256xf32>) {
  %r = linalg.batch_matmul
      ins(%a, %b : tensor<?x250x256xf16>, tensor<?x256x256xf16>) outs(%c : tensor<?x250x256xf32>) -> tensor<?x250x256xf32>
  return
}

// CHECK-LABEL: @dynamic_m(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @dynamic_m(%a: tensor<?x256xf16>, %b: tensor<256x256xf16>, %c: tensor<?x256xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<?x256xf16>, tensor<256x256xf16>) outs(%c : tensor<?x256xf32>) -> tensor<?x256xf32>
  return
}

// Types.

// CHECK-LABEL: @bf16(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_BF16>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @bf16(%a: tensor<512x512xbf16>, %b: tensor<512x512xbf16>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xbf16>, tensor<512x512xbf16>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @f8_of_cdna3(
// CHECK-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// CHECK-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = false>
// CHECK: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F8E4M3FNUZ>, promote_operands = [0, 1], reduction = [0, 0, 8], subgroup = [2, 4, 0], workgroup = [64, 128, 0]}>
func.func @f8_of_cdna3(%a: tensor<512x512xf8E4M3FNUZ>, %b: tensor<512x512xf8E4M3FNUZ>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf8E4M3FNUZ>, tensor<512x512xf8E4M3FNUZ>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @f8_of_another_chip(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @f8_of_another_chip(%a: tensor<512x512xf8E4M3FN>, %b: tensor<512x512xf8E4M3FN>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf8E4M3FN>, tensor<512x512xf8E4M3FN>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @mixed_types(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @mixed_types(%a: tensor<512x512xf16>, %b: tensor<512x512xbf16>, %c: tensor<512x512xf32>) {
  %r = linalg.matmul
      ins(%a, %b : tensor<512x512xf16>, tensor<512x512xbf16>) outs(%c : tensor<512x512xf32>) -> tensor<512x512xf32>
  return
}

// CHECK-LABEL: @matvec(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @matvec(%a: tensor<1024x1024xf16>, %b: tensor<1024xf16>, %c: tensor<1024xf32>) {
  %r = linalg.contract indexing_maps = [affine_map<(m, k) -> (m, k)>,
          affine_map<(m, k) -> (k)>,
          affine_map<(m, k) -> (m)>]
      ins(%a, %b : tensor<1024x1024xf16>, tensor<1024xf16>) outs(%c : tensor<1024xf32>) -> tensor<1024xf32>
  return
}
