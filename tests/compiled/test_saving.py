"""Saved and pickled programs."""

import mmap
import pickle

import numpy as np
import pytest
from dense_layer import MLIR, assert_computes_the_layer, feeds, layer, onnx_model

import eqsat
from eqsat.compiled import saving
from eqsat.compiled.options import Options
from eqsat.runtime.saved.archive import ArchiveWriter, copy_archive
from eqsat.runtime.saved.values import Decoder, Encoder
from eqsat.runtime.target import Target
from programs import build, random_program, tensor

SMALL = """property small: x: float means compare(x, 2, "LT")"""
HEAVY = ("egglog", "lark", "onnx", "highspy", "scipy", "eqsat.codegen")


@pytest.fixture(scope="module")
def fixed():
    return eqsat.compile(eqsat.parse(MLIR, shapes=[(16, 128), (16, 96)]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "p.eqsat"


def test_loading_builds_nothing_and_maps_the_weights(fixed, path, work):
    fixed.save(path)
    loaded = eqsat.load_compiled(path)
    loaded.save(path)  # over the file that it maps
    for program in (loaded, eqsat.load_compiled(path), pickle.loads(pickle.dumps(loaded))):
        assert_computes_the_layer(program, 16)
        assert (program.inputs, program.outputs) == (fixed.inputs, fixed.outputs)
    (owner,) = loaded._constants
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap) and not work


def test_loading_imports_no_compiler(fixed, path, python):
    fixed.save(path)
    (program := eqsat.compile(onnx_model()))(**feeds(16))
    program.save(path.with_name("open.eqsat"))
    code = """for name in ("p.eqsat", "open.eqsat"):
        print(eqsat.load_compiled(name)(np.zeros((16, 128), "f"), np.ones((16, 96), "f")).sum())"""
    assert python(code, without=HEAVY).split() == ["1536.0"] * 2


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("host_target", lambda: Target("aarch64-linux", "other", "")),
        ("source_fingerprint", lambda: b"another release"),
        ("thread_count", lambda _: 7),
    ],
)
def test_code_from_another_maker_is_compiled_again(fixed, path, work, monkeypatch, name, other):
    fixed.save(path)
    monkeypatch.setattr(saving, name, other)
    assert_computes_the_layer(eqsat.load_compiled(path), 16)
    assert work == {"compiled": 1}


@pytest.mark.parametrize("seed", range(40))
def test_a_program_survives_its_encoding(seed, tmp_path):
    body = random_program(seed)[0].entry.body
    with open(tmp_path / "a", "wb") as file:
        archive = ArchiveWriter(file)
        archive.finish(Encoder(archive).value(body))
    read = copy_archive("a", (tmp_path / "a").read_bytes())
    assert Decoder(read).value(read.manifest) == body


def test_a_program_that_calls_lapack_finds_it_in_another_process(path, python):
    (program := eqsat.compile(np.linalg.inv, optimize=False))(np.eye(80))
    program.save(path)
    assert python("print(eqsat.load_compiled('p.eqsat')(2 * np.eye(80)).trace())") == "40.0"


def test_damage_anywhere_is_refused(fixed, path):
    fixed.save(path)
    data = path.read_bytes()
    places = [0, 8, 12, *range(70, len(data), 9973), len(data) - 20, len(data) - 5, len(data) - 1]
    flipped = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in places]
    for damaged in (*flipped, *(data[:at] for at in places), data + b"\0"):
        path.write_bytes(damaged)
        with pytest.raises(eqsat.Error, match=r"p\.eqsat .*(damaged|cut off|not a saved program)"):
            eqsat.load_compiled(path)


def test_only_load_compiled_opens_a_saved_program(fixed, path):
    fixed.save(path)
    for function in (eqsat.load, eqsat.compile):
        with pytest.raises(eqsat.Error, match="is a compiled program"):
            function(path)


def test_bad_paths_are_refused(fixed, tmp_path):
    for function in (fixed.save, eqsat.load_compiled):
        for path in (tmp_path, tmp_path / "no" / "folder", 1):
            with pytest.raises(eqsat.Error, match=r"cannot (read|write)|expected a path"):
                function(path)


def test_a_callback_cannot_be_saved_and_leaves_the_old_file(path):
    def body(builder, x):
        return builder.results(builder.add("callback", x, slot=0, results=(tensor(2),)))

    program = eqsat.compile(build(body, tensor(2)), optimize=False)
    path.write_text("old")
    for action in (lambda: program.save(path), lambda: pickle.dumps(program)):
        with pytest.raises(eqsat.Error, match="Python callback cannot be saved or pickled"):
            action()
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("make", [MLIR.encode, onnx_model])
def test_open_sizes_stay_open(make, path, work):
    (program := eqsat.compile(make()))(**feeds(16))
    program.save(path)
    loaded = pickle.loads(pickle.dumps(eqsat.load_compiled(path)))
    assert_computes_the_layer(loaded, 16)
    assert work["compiled"] == 1 and loaded.inputs == program.inputs
    assert_computes_the_layer(loaded, 5)


def test_new_sizes_get_the_saved_rules_and_options(rules, path):
    marker = rules("rule marker requires fast_math: add(tanh(p), shift) => shift")
    chosen = [*eqsat.default_rules()[:3], *marker]
    eqsat.compile(MLIR.encode(), fast_math=True, rules=chosen).save(path)
    path.with_name("my.rules").unlink()
    np.testing.assert_array_equal(eqsat.load_compiled(path)(**feeds(2)), feeds(2)["shift"])


def test_open_sizes_cannot_be_saved_with_a_users_cost_model(path):
    class Model:
        def node_cost(self, op):
            return 1

    with pytest.raises(eqsat.Error, match="your own cost model"):
        eqsat.compile(MLIR.encode(), cost=Model).save(path)


def test_a_function_is_saved_as_what_was_compiled_and_pickled_by_name(path):
    program = eqsat.compile(layer, optimize=False)
    with pytest.raises(eqsat.Error, match="first call the program"):
        program.save(path)
    program(**feeds(2))
    program.save(path)
    assert_computes_the_layer(loaded := eqsat.load_compiled(path), 2)
    with pytest.raises(eqsat.Error, match="Python function could not be saved"):
        loaded(**feeds(3))
    assert_computes_the_layer(pickle.loads(pickle.dumps(program)), 3)


def test_a_property_from_an_included_file_is_saved_and_is_part_of_the_cache_key(rules, path):
    text = """include "inner.rules"
        fact tanh_is_small: tanh(x) is small
        rule marker: add(p is small, shift) => shift"""
    keys = set()
    for comment in ("", "\n"):
        path.with_name("inner.rules").write_text(f"{comment}{SMALL}")
        keys.add(tuple(Options(rules=(chosen := rules(text))).optimizer_key()))
    assert len(keys) == 2
    eqsat.compile(MLIR.encode(), rules=chosen).save(path)
    np.testing.assert_array_equal(eqsat.load_compiled(path)(**feeds(2)), feeds(2)["shift"])
