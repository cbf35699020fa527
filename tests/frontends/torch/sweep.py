"""Runs PyTorch's own operator samples, `op_db`, through torch.compile(backend="eqsat").

A sample is right if native code ran all of it and agrees with eager PyTorch. It is left to PyTorch
if it agrees and PyTorch ran some op of it, or if PyTorch cannot trace it for any backend. Anything
else is wrong, an exception too.
"""

import argparse
import logging
import os
import random
import sys
import tempfile
import warnings
from collections import Counter

import torch
from torch.testing._internal import common_methods_invocations as catalog
from torch.utils._pytree import tree_leaves, tree_map_only

VERDICTS = RIGHT, LEFT, WRONG = "right", "left to PyTorch", "wrong"
UNINITIALIZED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"
# Relative to each element, and to the largest finite one or 1.
TOLERANCES = {torch.float16: (4e-3, 2e-3), torch.bfloat16: (3e-2, 2e-2)}
USUAL_TOLERANCE = 1e-4, 1e-5


class Refusals(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


def copied(x):
    """With the same strides and offset, which some ops can see."""
    if x.layout is not torch.strided or x.is_conj() or x.is_neg():
        return x.detach().clone().requires_grad_(x.requires_grad)
    storage = x.untyped_storage().clone()
    copy = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
    return copy.requires_grad_(x.requires_grad)


def outcome(function, sample):
    """The results, the arguments as the call left them, and the gradients of those."""
    arguments = (sample.input, *sample.args), sample.kwargs
    positional, keywords = arguments = tree_map_only(torch.Tensor, copied, arguments)
    torch.manual_seed(0)
    results = tree_leaves(function(*positional, **keywords))
    tensors = [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)]
    outputs = [y for y in results if getattr(y, "requires_grad", False)]
    inputs, gradients = [x for x in tensors if x.requires_grad], ()
    if outputs and inputs:
        weights = [torch.randn(y.shape, dtype=y.dtype) for y in outputs]
        gradients = torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)
    return [*results, *tensors, *gradients]


def assert_agree(got, want):
    for ours, theirs in zip(got, want, strict=True):
        rtol = atol = 0
        if isinstance(theirs, torch.Tensor) and (theirs.is_floating_point() or theirs.is_complex()):
            rtol, atol = TOLERANCES.get(theirs.dtype, USUAL_TOLERANCE)
            if theirs.numel() and theirs.layout is torch.strided:
                atol *= max(1, theirs.detach().abs().nan_to_num(0, 0).max().item())
        torch.testing.assert_close(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)


def compiled_outcome(op, sample, backend):
    torch._dynamo.reset_code(outer.__code__)
    function = torch.compile(outer, backend=backend, fullgraph=True, dynamic=False)
    return outcome(lambda *xs, **named: function(op.op, xs, named), sample)


def outer(function, positional, keywords):
    return function(*positional, **keywords)


def judged(op, sample, want, refusals):
    """The verdict, and the reason for it."""
    refusals.lines.clear()
    try:
        got = compiled_outcome(op, sample, "eqsat")
    except Exception as error:
        try:
            compiled_outcome(op, sample, "aot_eager")
        except Exception:
            return LEFT, "PyTorch cannot trace it"
        return WRONG, repr(error)
    try:
        if op.name in UNINITIALIZED.split():
            got, want = ([torch.zeros_like(x) for x in each] for each in (got, want))
        assert_agree(got, want)
    except (AssertionError, TypeError, ValueError) as error:
        return WRONG, " ".join(str(error).split())
    return (LEFT, refusals.lines[0]) if refusals.lines else (RIGHT, "")


def verdicts(op, options, refusals):
    torch.manual_seed(options.seed)
    dtype = getattr(torch, options.dtype)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=options.gradients))
    chosen = list(range(len(samples)))
    random.Random(f"{options.seed} {op.full_name}").shuffle(chosen)
    for number in chosen[: options.samples]:
        try:
            want = outcome(op.op, samples[number])
        except Exception:  # such as an op for GPUs alone
            continue
        verdict, reason = judged(op, samples[number], want, refusals)
        if verdict == WRONG or options.verbose:
            print(f"{op.full_name} {number}: {verdict}: {reason[:400]}", flush=True)
        yield verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of ops; all of them by default")
    parser.add_argument("--samples", type=int, default=2, help="at most, for each op")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--gradients", action="store_true", help="compare those too")
    parser.add_argument("--verbose", action="store_true", help="print every verdict")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Dynamo cannot trace the wrapper that seeds random ops, and `outcome` seeds them anyway.
    catalog.wrapper_set_seed = lambda function, *xs, **named: function(*xs, **named)
    logger = logging.getLogger("eqsat.torch")
    logger.addHandler(refusals := Refusals())
    logger.propagate = False
    dtype, samples, ops = getattr(torch, options.dtype), Counter(), Counter()
    for op in catalog.op_db:
        if options.names and not {op.name, op.full_name} & {*options.names}:
            continue
        is_differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        if op.supports_dtype(dtype, "cpu") and (is_differentiable or not options.gradients):
            samples.update(found := list(verdicts(op, options, refusals)))
            ops.update(sorted(found, key=VERDICTS.index)[-1:])
    for title, counts in ("samples", samples), ("ops, by their worst sample", ops):
        print(f"{counts.total()} {title}:", ", ".join(f"{counts[v]} {v}" for v in VERDICTS))
    return bool(samples[WRONG])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:  # thousands of programs would crowd the cache
        os.environ["EQSAT_CACHE_DIR"] = folder
        sys.exit(main())
