"""The file format of saved programs, which docs/saved-programs.md specifies.

`archive.py` is the container: a checksummed header, aligned blobs and a JSON manifest. `values.py`
encodes IR and machine code as JSON and blobs. `eqsat/compiled/saving.py` writes the manifest.
"""
