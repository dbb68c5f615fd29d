// The dispatch has the number of rows twice in its workload, as an export can have once IREE has
// folded its casts of sizes. Each element of the result is 1.
!result = !iree_tensor_ext.dispatch.tensor<writeonly:tensor<?x?xf32>>
flow.executable private @ones {
  flow.executable.export public @fill workgroups(%a: index, %b: index, %c: index) -> (index, index, index) {
    %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%a, %b, %c)
    flow.return %x, %y, %z : index, index, index
  }
  builtin.module {
    func.func @fill(%a: index, %b: index, %c: index, %out: !result) {
      %also_rows = iree_tensor_ext.dispatch.workload.ordinal %a, 0 : index
      %rows = iree_tensor_ext.dispatch.workload.ordinal %b, 1 : index
      %columns = iree_tensor_ext.dispatch.workload.ordinal %c, 2 : index
      %tied = flow.dispatch.tie_shape %out : !result{%also_rows, %columns}
      %one = arith.constant 1.0 : f32
      %empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
      %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
      iree_tensor_ext.dispatch.tensor.store %ones, %tied, offsets = [0, 0], sizes = [%also_rows, %columns], strides = [1, 1] : tensor<?x?xf32> -> !result{%also_rows, %columns}
      return
    }
  }
}
func.func @main(%like: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %like, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %like, %c1 : tensor<?x?xf32>
  %ones = flow.dispatch @ones::@fill[%rows, %rows, %columns](%rows, %rows, %columns) : (index, index, index) -> tensor<?x?xf32>{%rows, %columns}
  return %ones : tensor<?x?xf32>
}
