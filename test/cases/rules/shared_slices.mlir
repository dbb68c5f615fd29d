// Rows are added into a table, and several may go to the same place.
func.func @main(%rows: tensor<240x1024xf16>, %places: tensor<240xi32>, %table: tensor<100x1024xf16>) -> tensor<100x1024xf16> {
  %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false) ins(%rows, %places : tensor<240x1024xf16>, tensor<240xi32>) outs(%table : tensor<100x1024xf16>) {
  ^bb0(%a: f16, %b: f16):
    %s = arith.addf %a, %b : f16
    iree_linalg_ext.yield %s : f16
  } -> tensor<100x1024xf16>
  return %r : tensor<100x1024xf16>
}
