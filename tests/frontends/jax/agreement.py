"""Compares what `eqsat.jit` returns with what JAX does."""

import jax
import numpy as np


def assert_same(got, expected, rtol=1e-4, atol=1e-5):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    pairs = zip(jax.tree.leaves_with_path(got), jax.tree.leaves(expected), strict=True)
    for (path, ours), theirs in pairs:
        where = jax.tree_util.keystr(path)
        assert jax.typeof(ours) == jax.typeof(theirs), where
        assert isinstance(ours, jax.Array) == isinstance(theirs, jax.Array), where
        if jax.dtypes.issubdtype(theirs.dtype, jax.dtypes.prng_key):
            assert (ours == theirs).all(), where
        elif jax.dtypes.issubdtype(theirs.dtype, np.inexact):
            wide = np.complex128 if np.iscomplexobj(theirs) else np.float64
            np.testing.assert_allclose(wide(ours), wide(theirs), rtol, atol, err_msg=where)
        elif theirs.dtype != jax.dtypes.float0:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)
