// Convolutions as implicit GEMMs. The expected configs are stock IREE's.
// RUN: %select --iree-gpu-test-target=gfx942 %s | filecheck %s --check-prefixes=CHECK,ARCH
// RUN: %select --iree-gpu-test-target=mi355x@hip --iree-codegen-llvmgpu-igemm-pad-convolution=false %s | filecheck %s --check-prefixes=CHECK,NOPAD
// RUN: %select --iree-gpu-test-target=gfx942 --iree-codegen-llvmgpu-use-igemm=false %s | filecheck %s --check-prefixes=CHECK,OFF

// The seeds of each class, and each rank and layout.

// CHECK-LABEL: @medium(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 8], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 4, 32, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 2, 32, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @medium(%a: tensor<2x34x34x128xf16>, %b: tensor<3x3x128x128xf16>, %c: tensor<2x32x32x128xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x128xf16>, tensor<3x3x128x128xf16>) outs(%c : tensor<2x32x32x128xf32>) -> tensor<2x32x32x128xf32>
  return
}

// CHECK-LABEL: @large(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 2, 1, 4, 0], workgroup = [1, 4, 32, 128, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1], subgroup = [1, 2, 1, 4, 0], workgroup = [1, 4, 32, 128, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @large(%a: tensor<16x34x34x1024xf16>, %b: tensor<3x3x1024x1024xf16>, %c: tensor<16x32x32x1024xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<16x34x34x1024xf16>, tensor<3x3x1024x1024xf16>) outs(%c : tensor<16x32x32x1024xf32>) -> tensor<16x32x32x1024xf32>
  return
}

// CHECK-LABEL: @one_dimension(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 4], subgroup = [2, 1, 2, 0], workgroup = [2, 64, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 2], subgroup = [1, 1, 1, 0], workgroup = [1, 64, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @one_dimension(%a: tensor<4x66x64xf16>, %b: tensor<3x64x64xf16>, %c: tensor<4x64x64xf32>) {
  %r = linalg.conv_1d_nwc_wcf
      ins(%a, %b : tensor<4x66x64xf16>, tensor<3x64x64xf16>) outs(%c : tensor<4x64x64xf32>) -> tensor<4x64x64xf32>
  return
}

// CHECK-LABEL: @three_dimensions(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 2], subgroup = [1, 1, 2, 1, 2, 0], workgroup = [1, 1, 8, 16, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1], subgroup = [1, 1, 1, 1, 1, 0], workgroup = [1, 1, 4, 16, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @three_dimensions(%a: tensor<2x18x18x18x32xf16>, %b: tensor<3x3x3x32x64xf16>, %c: tensor<2x16x16x16x64xf32>) {
  %r = linalg.conv_3d_ndhwc_dhwcf
      ins(%a, %b : tensor<2x18x18x18x32xf16>, tensor<3x3x3x32x64xf16>) outs(%c : tensor<2x16x16x16x64xf32>) -> tensor<2x16x16x16x64xf32>
  return
}

// CHECK-LABEL: @strided_and_dilated(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 4, 32, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 2, 32, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @strided_and_dilated(%a: tensor<2x67x67x64xf16>, %b: tensor<64x3x3x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_fhwc {strides = dense<2> : vector<2xi64>, dilations = dense<2> : vector<2xi64>}
      ins(%a, %b : tensor<2x67x67x64xf16>, tensor<64x3x3x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}

// CHECK-LABEL: @accumulating(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 1, 1, 4, 0], workgroup = [1, 2, 32, 128, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1], subgroup = [1, 2, 1, 4, 0], workgroup = [1, 4, 32, 128, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @accumulating(%a: tensor<16x34x34x1024xf16>, %b: tensor<3x3x1024x1024xf16>, %out: memref<16x32x32x1024xf32>) {
  %c = iree_codegen.load_from_buffer %out : memref<16x32x32x1024xf32> -> tensor<16x32x32x1024xf32>
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<16x34x34x1024xf16>, tensor<3x3x1024x1024xf16>) outs(%c : tensor<16x32x32x1024xf32>) -> tensor<16x32x32x1024xf32>
  iree_codegen.store_to_buffer %r, %out : tensor<16x32x32x1024xf32> into memref<16x32x32x1024xf32>
  return
}

// padding_conv pads the input channels, unless that more than doubles them. NCHW gets none.

// CHECK-LABEL: @pads_the_image(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [1, 2, 64, 64, 64], padding_conv = [1, 2, 64, 64, 0, 0, 0], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 2, 64, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, padding = [1, 1, 64, 32, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 1, 64, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @pads_the_image(%a: tensor<2x37x37x64xf16>, %b: tensor<3x3x64x64xf16>, %c: tensor<2x35x35x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x37x37x64xf16>, tensor<3x3x64x64xf16>) outs(%c : tensor<2x35x35x64xf32>) -> tensor<2x35x35x64xf32>
  return
}

// CHECK-LABEL: @pads_the_channels(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [1, 4, 32, 64, 16], padding_conv = [1, 4, 32, 64, 0, 0, 16], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 4, 32, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, padding = [1, 2, 32, 32, 32], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 2, 32, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @pads_the_channels(%a: tensor<2x34x34x100xf16>, %b: tensor<3x3x100x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x100xf16>, tensor<3x3x100x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}

// CHECK-LABEL: @too_few_channels(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [1, 4, 32, 64, 32], padding_conv = [1, 4, 32, 64, 0, 0, 0], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 2, 1, 2, 0], workgroup = [1, 4, 32, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, padding = [1, 2, 32, 32, 32], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 1], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 2, 32, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @too_few_channels(%a: tensor<2x34x34x3xf16>, %b: tensor<3x3x3x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<2x34x34x3xf16>, tensor<3x3x3x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}

// CHECK-LABEL: @nchw(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [1, 64, 2, 64, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 2, 2, 1, 0], workgroup = [1, 64, 2, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, padding = [1, 32, 1, 64, 64], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 2], subgroup = [1, 1, 1, 1, 0], workgroup = [1, 32, 1, 64, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @nchw(%a: tensor<2x64x37x37xf16>, %b: tensor<64x64x3x3xf16>, %c: tensor<2x64x35x35xf32>) {
  %r = linalg.conv_2d_nchw_fchw
      ins(%a, %b : tensor<2x64x37x37xf16>, tensor<64x64x3x3xf16>) outs(%c : tensor<2x64x35x35xf32>) -> tensor<2x64x35x35xf32>
  return
}

// With the batch innermost, as in a weight gradient, only the batch is padded.

// CHECK-LABEL: @chwn_aligned(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 8], subgroup = [4, 1, 1, 1, 0], workgroup = [128, 1, 1, 64, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 1, 1, 1, 0], workgroup = [64, 1, 1, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @chwn_aligned(%a: tensor<8x30x30x64xf16>, %b: tensor<8x28x28x128xf16>, %c: tensor<128x3x3x64xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(f, h, w, n, c, y, x) -> (c, h + y, w + x, n)>,
          affine_map<(f, h, w, n, c, y, x) -> (c, y, x, f)>,
          affine_map<(f, h, w, n, c, y, x) -> (f, h, w, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]}
      ins(%a, %b : tensor<8x30x30x64xf16>, tensor<8x28x28x128xf16>) outs(%c : tensor<128x3x3x64xf32>) {
  ^bb0(%p: f16, %q: f16, %sum: f32):
    %0 = arith.extf %p : f16 to f32
    %1 = arith.extf %q : f16 to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<128x3x3x64xf32>
  return
}

// CHECK-LABEL: @chwn_unaligned(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, padding = [128, 1, 1, 16, 128], padding_conv = [0, 0, 0, 16, 0, 0, 0], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 8], subgroup = [1, 1, 1, 1, 0], workgroup = [128, 1, 1, 16, 0]}>
// NOPAD-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, padding = [64, 1, 1, 16, 128], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 4], subgroup = [1, 1, 1, 1, 0], workgroup = [64, 1, 1, 16, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @chwn_unaligned(%a: tensor<8x30x30x40xf16>, %b: tensor<8x28x28x128xf16>, %c: tensor<128x3x3x40xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(f, h, w, n, c, y, x) -> (c, h + y, w + x, n)>,
          affine_map<(f, h, w, n, c, y, x) -> (c, y, x, f)>,
          affine_map<(f, h, w, n, c, y, x) -> (f, h, w, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]}
      ins(%a, %b : tensor<8x30x30x40xf16>, tensor<8x28x28x128xf16>) outs(%c : tensor<128x3x3x40xf32>) {
  ^bb0(%p: f16, %q: f16, %sum: f32):
    %0 = arith.extf %p : f16 to f32
    %1 = arith.extf %q : f16 to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<128x3x3x40xf32>
  return
}

// Block intrinsics serve groups with few channels, if their blocks divide the groups.

// CHECK-LABEL: @small_groups(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_4x4x4x16B_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 2], subgroup = [1, 1, 2, 1, 1, 0], workgroup = [1, 1, 32, 16, 8, 0]}>
// NOPAD-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_4x4x4x16B_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 2], subgroup = [1, 1, 1, 1, 2, 0], workgroup = [1, 1, 8, 16, 8, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @small_groups(%a: tensor<2x34x34x32x8xf16>, %b: tensor<32x8x3x3x8xf16>, %c: tensor<2x32x32x32x8xf32>) {
  %r = linalg.conv_2d_nhwgc_gfhwc
      ins(%a, %b : tensor<2x34x34x32x8xf16>, tensor<32x8x3x3x8xf16>) outs(%c : tensor<2x32x32x32x8xf32>) -> tensor<2x32x32x32x8xf32>
  return
}

// CHECK-LABEL: @odd_groups(
// ARCH-SAME: workgroup_size = [256, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, padding = [1, 8, 32, 1, 32, 8], padding_conv = [1, 8, 32, 1, 32, 0, 0, 0], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1], subgroup = [1, 2, 1, 0, 1, 0], workgroup = [1, 8, 32, 1, 32, 0]}>
// NOPAD-SAME: workgroup_size = [128, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, padding = [1, 2, 32, 1, 32, 8], promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1], subgroup = [1, 1, 1, 0, 1, 0], workgroup = [1, 2, 32, 1, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @odd_groups(%a: tensor<2x34x34x3x8xf16>, %b: tensor<3x8x3x3x8xf16>, %c: tensor<2x32x32x3x8xf32>) {
  %r = linalg.conv_2d_nhwgc_gfhwc
      ins(%a, %b : tensor<2x34x34x3x8xf16>, tensor<3x8x3x3x8xf16>) outs(%c : tensor<2x32x32x3x8xf32>) -> tensor<2x32x32x3x8xf32>
  return
}

// CHECK-LABEL: @wide_groups(
// ARCH-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// ARCH-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// ARCH: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 2], subgroup = [1, 2, 1, 0, 1, 0], workgroup = [1, 4, 32, 1, 32, 0]}>
// NOPAD-SAME: workgroup_size = [512, 1, 1] subgroup_size = 64
// NOPAD-SAME: <prefetch_num_stages = 2, no_reduce_shared_memory_bank_conflicts = false, use_igemm_convolution = true>
// NOPAD: lowering_config<{mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x32_F16>, promote_operands = [0, 1], reduction = [0, 0, 0, 0, 0, 1], subgroup = [1, 1, 1, 0, 1, 0], workgroup = [1, 2, 32, 1, 32, 0]}>
// OFF-NOT: use_igemm_convolution = true
// OFF: return
func.func @wide_groups(%a: tensor<2x34x34x32x32xf16>, %b: tensor<32x32x3x3x32xf16>, %c: tensor<2x32x32x32x32xf32>) {
  %r = linalg.conv_2d_nhwgc_gfhwc
      ins(%a, %b : tensor<2x34x34x32x32xf16>, tensor<32x32x3x3x32xf16>) outs(%c : tensor<2x32x32x32x32xf32>) -> tensor<2x32x32x32x32xf32>
  return
}

// No implicit GEMM.

// CHECK-LABEL: @dynamic_batch(
// CHECK-SAME: pipeline<VectorDistribute>
// CHECK: return
func.func @dynamic_batch(%a: tensor<?x34x34x64xf16>, %b: tensor<3x3x64x64xf16>, %c: tensor<?x32x32x64xf32>) {
  %r = linalg.conv_2d_nhwc_hwcf
      ins(%a, %b : tensor<?x34x34x64xf16>, tensor<3x3x64x64xf16>) outs(%c : tensor<?x32x32x64xf32>) -> tensor<?x32x32x64xf32>
  return
}

// CHECK-LABEL: @depthwise(
// CHECK-NOT: mma_kind
// CHECK: return
func.func @depthwise(%a: tensor<2x34x34x64xf16>, %b: tensor<3x3x64xf16>, %c: tensor<2x32x32x64xf32>) {
  %r = linalg.depthwise_conv_2d_nhwc_hwc
      ins(%a, %b : tensor<2x34x34x64xf16>, tensor<3x3x64xf16>) outs(%c : tensor<2x32x32x64xf32>) -> tensor<2x32x32x64xf32>
  return
}
