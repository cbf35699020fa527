"""PyTorch: the backend of `torch.compile`, and `eqsat.from_torch`.

PyTorch traces a model to a functional graph of core ATen ops (`decompositions.py`). Each node is
translated on its own (`translation.py`, `ops/`) at fixed sizes (`layouts.py`). `exported.py` joins
them all into one module. The backend joins runs of them into native segments (`partition.py`),
with PyTorch's own ops between those (`plan.py`) and the weights as constants (`weights.py`).

Start at `backend.py`. Only `ops/` can be imported without PyTorch. The package
uses a few of PyTorch's internals, and is tested on release 2.13.
"""
