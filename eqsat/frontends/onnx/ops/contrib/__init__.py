"""ONNX Runtime's contrib ops, of the domain com.microsoft: those of quantized models.

onnx has no schemas for them, so an entry of an `OPS` table also declares its inputs and attributes,
in the form of `definition.py`. Start at `qlinear.py`.
"""

from eqsat.frontends.onnx.ops.contrib import blocks, products, qlinear, transformers

DOMAIN = "com.microsoft"
OPS = {**qlinear.OPS, **products.OPS, **blocks.OPS, **transformers.OPS}
