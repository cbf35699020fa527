from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    """The text of each file in samples/, by its stem."""
    return {path.stem: path.read_text() for path in Path(__file__).parent.glob("samples/*.mlir")}


@pytest.fixture(scope="session")
def upstream():
    """Parses and verifies text with MLIR's own parser, which comes with jaxlib."""
    ir = pytest.importorskip("jaxlib.mlir.ir")
    from eqsat.mlir.bytecode.disassemble import make_context

    context = make_context()
    return lambda text: ir.Module.parse(text, context)
