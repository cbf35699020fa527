// A gated layer as a column-major language lowers it: every array has its axes reversed on the way
// in and out, the product is written with explicit transposes, and a cube is a call to power.
//
//   h = x @ w + bias
//   result = tanh(h + h^3 * exp(-lgamma(4))) * gate
func.func @main(%x: tensor<8x256x64xf32>, %w: tensor<8x64x256xf32>, %bias: tensor<256xf32>,
                %gate: tensor<8x256x256xf32>) -> tensor<8x256x256xf32> {
  %xc = stablehlo.transpose %x, dims = [2, 1, 0] : (tensor<8x256x64xf32>) -> tensor<64x256x8xf32>
  %wc = stablehlo.transpose %w, dims = [2, 1, 0] : (tensor<8x64x256xf32>) -> tensor<256x64x8xf32>
  %gatec = stablehlo.transpose %gate, dims = [2, 1, 0] : (tensor<8x256x256xf32>) -> tensor<256x256x8xf32>

  %lhs = stablehlo.transpose %wc, dims = [2, 0, 1] : (tensor<256x64x8xf32>) -> tensor<8x256x64xf32>
  %rhs = stablehlo.transpose %xc, dims = [2, 0, 1] : (tensor<64x256x8xf32>) -> tensor<8x64x256xf32>
  %product = stablehlo.dot_general %lhs, %rhs, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<8x256x64xf32>, tensor<8x64x256xf32>) -> tensor<8x256x256xf32>
  %productc = stablehlo.transpose %product, dims = [1, 2, 0] : (tensor<8x256x256xf32>) -> tensor<256x256x8xf32>

  %column = stablehlo.reshape %bias : (tensor<256xf32>) -> tensor<256x1x1xf32>
  %biasc = stablehlo.broadcast_in_dim %column, dims = [0, 1, 2] : (tensor<256x1x1xf32>) -> tensor<256x256x8xf32>
  %h = stablehlo.add %productc, %biasc : tensor<256x256x8xf32>

  %four = stablehlo.constant dense<4.0> : tensor<f32>
  %log_six = chlo.lgamma %four : tensor<f32> -> tensor<f32>
  %log_sixth = stablehlo.negate %log_six : tensor<f32>
  %sixth = stablehlo.exponential %log_sixth : tensor<f32>
  %scale = stablehlo.broadcast_in_dim %sixth, dims = [] : (tensor<f32>) -> tensor<256x256x8xf32>

  %three = stablehlo.constant dense<3.0> : tensor<256x256x8xf32>
  %cube = stablehlo.power %h, %three : tensor<256x256x8xf32>
  %term = stablehlo.multiply %cube, %scale : tensor<256x256x8xf32>
  %sum = stablehlo.add %h, %term : tensor<256x256x8xf32>
  %activation = stablehlo.tanh %sum : tensor<256x256x8xf32>
  %gated = stablehlo.multiply %activation, %gatec : tensor<256x256x8xf32>
  %result = stablehlo.transpose %gated, dims = [2, 1, 0] : (tensor<256x256x8xf32>) -> tensor<8x256x256xf32>
  return %result : tensor<8x256x256xf32>
}
