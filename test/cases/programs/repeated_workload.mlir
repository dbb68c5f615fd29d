// IREE finds only after it has formed the dispatch that the result's sizes are the input's.
func.func @main(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %any_rows = tensor.dim %a, %c0 : tensor<?x?xf32>
  %any_columns = tensor.dim %a, %c1 : tensor<?x?xf32>
  %rows = util.assume.int %any_rows<umin = 1, umax = 4096> : index
  %columns = util.assume.int %any_columns<umin = 1, umax = 4096> : index
  %tied = flow.tensor.tie_shape %a : tensor<?x?xf32>{%rows, %columns}
  %rows_i64 = arith.index_castui %rows : index to i64
  %columns_i64 = arith.index_castui %columns : index to i64
  %m = arith.index_cast %rows_i64 : i64 to index
  %n = arith.index_cast %columns_i64 : i64 to index
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %copy = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} outs(%empty : tensor<?x?xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %half = arith.shrui %j, %c1 : index
    %element = tensor.extract %tied[%i, %half] : tensor<?x?xf32>
    linalg.yield %element : f32
  } -> tensor<?x?xf32>
  return %copy : tensor<?x?xf32>
}
