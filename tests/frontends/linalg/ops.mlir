// Each pretty form. test_ops.py has the same functions in NumPy.
!m = tensor<2x3xf32>
!big = tensor<4x6xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

func.func @layout(%x: !m) -> (tensor<3x2xf32>, tensor<2x4x3xf32>, tensor<2x3xi32>) {
  %0 = tensor.empty() : tensor<3x2xf32>
  %1 = linalg.transpose ins(%x : !m) outs(%0 : tensor<3x2xf32>) permutation = [1, 0]
  %2 = tensor.empty() : tensor<2x4x3xf32>
  %3 = linalg.broadcast ins(%x : !m) outs(%2 : tensor<2x4x3xf32>) dimensions = [1]
  %4 = tensor.empty() : tensor<2x3xi32>
  %5 = linalg.copy ins(%x : !m) outs(%4 : tensor<2x3xi32>) -> tensor<2x3xi32>
  return %1, %3, %5 : tensor<3x2xf32>, tensor<2x4x3xf32>, tensor<2x3xi32>
}

func.func @rotate(%x: tensor<2x3x4xf32>, %out: tensor<3x4x2xf32>) -> tensor<3x4x2xf32> {
  %0 = linalg.transpose ins(%x : tensor<2x3x4xf32>) outs(%out : tensor<3x4x2xf32>) permutation = [1, 2, 0]
  return %0 : tensor<3x4x2xf32>
}

func.func @reduce(%x: !m, %s: f32) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%s : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.reduce { arith.addf } ins(%x : !m) outs(%1 : tensor<2xf32>) dimensions = [1]
  %3 = linalg.reduce { arith.subf } ins(%x : !m) outs(%1 : tensor<2xf32>) dimensions = [1]
  %4 = linalg.reduce ins(%x : !m) outs(%2 : tensor<2xf32>) dimensions = [1]
    (%in: f32, %init: f32) {
      %5 = arith.maximumf %in, %init fastmath<nnan> : f32
      linalg.yield %5 : f32
    }
  return %2, %3, %4 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

func.func @map(%x: !m, %y: !m) -> (!m, !m, !m, !m) {
  %0 = linalg.map { arith.subf } ins(%x, %y : !m, !m) outs(%x : !m)
  %1 = linalg.map ins(%x : !m) outs(%y : !m)
    (%in: f32, %init: f32) {
      %2 = math.absf %in : f32
      linalg.yield %2 : f32
    }
  %3 = linalg.max ins(%x, %y : !m, !m) outs(%x : !m) -> !m
  %4 = linalg.softmax dimension(1) ins(%x : !m) outs(%y : !m) -> !m
  return %0, %1, %3, %4 : !m, !m, !m, !m
}

func.func @products(%x: !m, %y: !m, %c: tensor<2x2xf32>, %i: tensor<2x2xi8>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%x, %y : !m, !m) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.contract indexing_maps = [#nk, #mk, #mn] ins(%x, %y : !m, !m) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = linalg.matmul ins(%i, %i : tensor<2x2xi8>, tensor<2x2xi8>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%i, %c : tensor<2x2xi8>, tensor<2x2xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1, %2, %3 : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>
}

func.func @slices(%x: !big, %y: !m, %at: index) -> (tensor<3xf32>, !m, !big, !big, f32) {
  %c1 = arith.constant 1 : index
  %0 = tensor.extract_slice %x[2, %c1] [1, 3] [1, 2] : !big to tensor<3xf32>
  %1 = tensor.extract_slice %x[%at, 0] [2, 3] [2, 1] : !big to !m
  %2 = tensor.insert_slice %y into %x[%at, 1] [2, 3] [1, 2] : !m into !big
  %3 = tensor.extract %x[%at, %c1] : !big
  %4 = tensor.insert %3 into %x[%c1, %at] : !big
  return %0, %1, %2, %4, %3 : tensor<3xf32>, !m, !big, !big, f32
}

func.func @shapes(%x: !m) -> (tensor<?x2xf32>, tensor<?x3xf32>, tensor<?x3xf32>, tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  %c3 = tensor.dim %x, %c1 : !m
  %0 = tensor.collapse_shape %x [[0, 1]] : !m into tensor<6xf32>
  %1 = tensor.cast %0 : tensor<6xf32> to tensor<?xf32>
  %2 = tensor.expand_shape %1 [[0, 1]] output_shape [%c3, 2] : tensor<?xf32> into tensor<?x2xf32>
  %3 = tensor.concat dim(0) %x, %x : (!m, !m) -> tensor<?x3xf32>
  %c2 = affine.min affine_map<(d0)[s0] -> (d0 ceildiv 2, s0 * 4 - d0 mod 2)>(%c3)[%c1]
  %4 = tensor.from_elements %c2, %c3 : tensor<2xindex>
  %5 = tensor.reshape %1(%4) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x3xf32>
  %6 = tensor.extract %x[%c1, %c1] : tensor<2x3xf32>
  %7 = tensor.splat %6[%c2] : tensor<?xf32>
  return %2, %3, %5, %7 : tensor<?x2xf32>, tensor<?x3xf32>, tensor<?x3xf32>, tensor<?xf32>
}

func.func @padding(%x: !m, %s: f32) -> (tensor<?x6xf32>, tensor<3x3xf32>, tensor<2x3xi64>) {
  %c2 = arith.constant 2 : index
  %0 = tensor.pad %x nofold low[%c2, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %s : f32
  } : !m to tensor<?x6xf32>
  %1 = tensor.pad %x low[0, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    %n = arith.index_cast %j : index to i32
    %f = arith.sitofp %n : i32 to f32
    tensor.yield %f : f32
  } : !m to tensor<3x3xf32>
  %2 = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = arith.subi %i, %j overflow<nsw> : index
    %n = arith.index_cast %k : index to i64
    tensor.yield %n : i64
  } : tensor<2x3xi64>
  return %0, %1, %2 : tensor<?x6xf32>, tensor<3x3xf32>, tensor<2x3xi64>
}

func.func @lookup(%table: !big, %rows: tensor<3xi32>) -> tensor<3x6xf32> {
  %c5 = arith.constant 5 : index
  %0 = tensor.empty() : tensor<3x6xf32>
  %1 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<3xi32>) outs(%0 : tensor<3x6xf32>) attrs = {some.note = 1} {
  ^bb0(%in: i32, %out: f32):
    %size = math.absi %in : i32
    %row = arith.index_cast %size : i32 to index
    %inside = arith.cmpi slt, %row, %c5 : index
    cf.assert %inside, "no such row"
    %j = linalg.index 1 : index
    %column = arith.subi %c5, %j : index
    %2 = tensor.extract %table[%row, %column] : tensor<4x6xf32>
    linalg.yield %2 : f32
  } -> tensor<3x6xf32>
  return %1 : tensor<3x6xf32>
}

func.func @attributes(%x: !m, %y: !m, %b: tensor<2x3xi1>, %i: tensor<3xi32>, %n: tensor<i32>)
    -> (tensor<2x3xi1>, tensor<i32>, !m, tensor<2x3xf16>) {
  %0 = linalg.map { arith.cmpf {predicate = 4 : i64} } ins(%x, %y : !m, !m) outs(%b : tensor<2x3xi1>)
  %1 = linalg.reduce { arith.addi {overflowFlags = #arith.overflow<none>} } ins(%i : tensor<3xi32>) outs(%n : tensor<i32>) dimensions = [0] {some.note}
  %2 = linalg.map { arith.addf {fastmath = #arith.fastmath<fast>} } ins(%x, %y : !m, !m) outs(%x : !m)
  %3 = arith.truncf %x to_nearest_even : !m to tensor<2x3xf16>
  return %0, %1, %2, %3 : tensor<2x3xi1>, tensor<i32>, !m, tensor<2x3xf16>
}

func.func @elementwise(%x: tensor<3x2xi32>, %y: tensor<3xi32>, %out: tensor<2x3xi32>, %f: !m) -> (tensor<2x3xi32>, !m) {
  %0 = linalg.elementwise kind=#linalg.elementwise_kind<max_unsigned>
      indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]
      ins(%x, %y : tensor<3x2xi32>, tensor<3xi32>) outs(%out : tensor<2x3xi32>) -> tensor<2x3xi32>
  %1 = linalg.elementwise kind=#linalg.elementwise_kind<sin> ins(%f : !m) outs(%f : !m) -> !m
  return %0, %1 : tensor<2x3xi32>, !m
}
