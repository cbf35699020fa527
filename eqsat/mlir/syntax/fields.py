"""The fields of StableHLO's dimension numbers, which the reader and the printer share."""

DOT = tuple(
    f"{side}_{role}_dimensions" for role in ("batching", "contracting") for side in ("lhs", "rhs")
)
# In the order of the IR's `Indexing`.
GATHER = (
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
    "index_vector_dim",
)
SCATTER = (
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
    "index_vector_dim",
)
# The IR's attribute for each tensor of a convolution, and the letters of its first two axes.
LAYOUTS = {"lhs_axes": "bf", "rhs_axes": "oi", "result_axes": "bf"}
