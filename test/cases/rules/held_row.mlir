// flags: --iree-opt-level=O3
// A batch norm of one 7x7 image. Its centred rows are both squared and scaled.
func.func @main(%v0: !torch.vtensor<[1,128,7,7],f32>, %v1: !torch.vtensor<[128],f32>, %v2: !torch.vtensor<[128],f32>) -> (!torch.vtensor<[1,128,7,7],f32>, !torch.vtensor<[128],f32>, !torch.vtensor<[128],f32>) {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %momentum = torch.constant.float 1.0e-01
  %epsilon = torch.constant.float 1.0e-05
  %r0, %r1, %r2 = torch.aten.native_batch_norm %v0, %v1, %v2, %none, %none, %true, %momentum, %epsilon : !torch.vtensor<[1,128,7,7],f32>, !torch.vtensor<[128],f32>, !torch.vtensor<[128],f32>, !torch.none, !torch.none, !torch.bool, !torch.float, !torch.float -> !torch.vtensor<[1,128,7,7],f32>, !torch.vtensor<[128],f32>, !torch.vtensor<[128],f32>
  return %r0, %r1, %r2 : !torch.vtensor<[1,128,7,7],f32>, !torch.vtensor<[128],f32>, !torch.vtensor<[128],f32>
}
