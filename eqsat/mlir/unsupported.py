"""Ops that exist upstream and that eqsat cannot read, so that they are not taken for typos."""

_STABLEHLO = """
after_all all_gather all_reduce all_to_all async_done async_start batch_norm_grad
batch_norm_inference batch_norm_training bitcast_convert broadcast case cholesky
collective_broadcast collective_permute complex composite concatenate convolution
count_leading_zeros create_token cross-replica-sum custom_call dot dynamic_broadcast_in_dim
dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape dynamic_slice
dynamic_update_slice einsum fft gather get_dimension_size get_tuple_element imag infeed map
optimization_barrier outfeed pad partition_id popcnt real real_dynamic_slice recv
reduce_precision reduce_scatter reduce_window replica_id reverse rng rng_bit_generator
round_nearest_afz scatter select_and_scatter send set_dimension_size shift_left
shift_right_arithmetic shift_right_logical sort torch_index_select triangular_solve tuple
unary_einsum uniform_dequantize uniform_quantize
"""
_CHLO = """
_asin_acos_kernel acos acosh asin asinh atan atanh bessel_i1e broadcast_add broadcast_and
broadcast_atan2 broadcast_compare broadcast_complex broadcast_divide broadcast_maximum
broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma
broadcast_power broadcast_remainder broadcast_select broadcast_shift_left
broadcast_shift_right_arithmetic broadcast_shift_right_logical broadcast_subtract broadcast_xor
broadcast_zeta conj constant constant_like cosh digamma erf_inv is_neg_inf is_pos_inf mulhi
next_after polygamma ragged_dot scan sinh top_k zeta
"""

UNSUPPORTED = frozenset(
    [f"stablehlo.{name}" for name in _STABLEHLO.split()]
    + [f"chlo.{name}" for name in _CHLO.split()]
)
