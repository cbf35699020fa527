"""The reader and the printer against MLIR's own, and against XLA."""

import collections
import importlib.util
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import eqsat
from programs import assert_identical, random_program, seeds


@given(seeds)
def test_upstream_verifies_our_text_and_we_read_both_of_its_forms(upstream, seed):
    module, arguments = random_program(seed)
    parsed = upstream(str(module)).operation
    for generic in (False, True):
        again = eqsat.parse(parsed.get_asm(print_generic_op_form=generic, enable_debug_info=True))
        assert_identical(eqsat.interpret(again, *arguments), eqsat.interpret(module, *arguments))


def test_every_op_reads_alike_in_all_forms(upstream, samples):
    for text in samples["ops"].split("// -----"):
        module = eqsat.parse(text)
        assert not module.entry.body.has_effects
        for version in (text, str(module)):
            for generic in (False, True):
                printed = upstream(version).operation.get_asm(print_generic_op_form=generic)
                assert eqsat.parse(printed).entry.body == module.entry.body


def test_what_passes_through_stays_valid_in_both_forms(upstream, samples):
    # jaxlib's Python side lacks the quant dialect.
    pretty = re.sub(r"stablehlo.uniform_\w*quantize", "stablehlo.convert", samples["foreign"])
    pretty = re.sub(r"!quant.*", "i4", pretty)
    generic = upstream(pretty).operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    texts = [str(eqsat.optimize(eqsat.parse(each)).module) for each in (pretty, generic)]
    first, second = (str(upstream(text)).partition("{-#")[0] for text in texts)
    assert first.count("\n") == second.count("\n") and "acme.mix" in first


def test_bytecode_is_read_and_damaged_bytecode_is_refused(upstream, samples, tmp_path):
    text = samples["ops"].split("// -----")[1]
    upstream(text).operation.write_bytecode(bytecode := io.BytesIO())
    (path := tmp_path / "program.mlirbc").write_bytes(bytecode.getvalue())
    assert str(eqsat.load(path)) == str(eqsat.parse(text))
    path.write_bytes(bytecode.getvalue()[:200])
    with pytest.raises(eqsat.Error, match="it is damaged"):
        eqsat.load(path)


def test_large_constants_in_bytecode_keep_their_bits(upstream, tmp_path):
    digits, lines = (bytes(range(251)) * 4800).hex(), []
    types = ["tensor<1200x251xf32>", "tensor<602400xbf16>", "tensor<602400xf16>"]
    types += ["tensor<1204800xui8>", "tensor<150600xcomplex<f32>>"]
    for number, type in enumerate(types):
        lines.append(f'%{number} = stablehlo.constant dense<"0x{digits}"> : {type}')
    lines.append(f"%5 = stablehlo.constant dense<1.5> : {types[0]}")
    results = ", ".join([*types, types[0]])
    lines.append(f"return %0, %1, %2, %3, %4, %5 : {results}")
    text = f"func.func @main() -> ({results}) {{ {' '.join(lines)} }}"
    upstream(text).operation.write_bytecode(bytecode := io.BytesIO())
    (path := tmp_path / "program.mlirbc").write_bytes(bytecode.getvalue())
    assert eqsat.load(path).entry.body == eqsat.parse(text).entry.body


def test_bytecode_without_jaxlib_names_the_extra(tmp_path, monkeypatch):
    (path := tmp_path / "program.mlirbc").write_bytes(b"ML\xefR\x0d")
    monkeypatch.setitem(sys.modules, "jaxlib", None)
    with pytest.raises(eqsat.Error, match=r"pip install 'eqsat\[jax\]'"):
        eqsat.load(path)


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs jax")
def test_results_are_those_of_xla(tmp_path):
    # In a process of its own: JAX's threads do not survive the forks of other tests.
    script = Path(__file__).with_name("against_xla.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_export_opens_without_the_classes_of_its_pytrees(tmp_path):
    jax = pytest.importorskip("jax")
    pytest.importorskip("flatbuffers")
    pair = collections.namedtuple("Pair", "x y")
    jax.export.register_namedtuple_serialization(pair, serialized_name="tests.Pair")
    exported = jax.export.export(jax.jit(lambda p: p.x - p.y))(pair(*np.float32([0, 0])))
    (path := tmp_path / "exported").write_bytes(exported.serialize())
    assert eqsat.interpret(eqsat.load(path), *np.float32([5, 3])) == 2
