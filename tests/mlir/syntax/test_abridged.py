"""Long runs of hex digits never reach the parser, and nothing shows it."""

import numpy as np
import pytest

import eqsat
from eqsat.mlir.syntax.abridged import LEAST_DIGITS, abridge, restored
from eqsat.text import decode_chunks

VALUES = np.arange(LEAST_DIGITS, dtype=np.float32)
DIGITS = VALUES.tobytes().hex().upper()
TYPE = f"tensor<{VALUES.size}xf32>"


def program(literal, type=TYPE, after=""):
    op = f"%0 = stablehlo.constant {literal} : {type}{after}"
    return f"func.func @main() -> {type} {{\n  {op}\n  return %0 : {type}\n}}\n"


def resources(digits):
    return f'{{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}'


INLINE = program(f'dense<"0x{DIGITS}">')
RESOURCE = program("dense_resource<w>") + resources(DIGITS)
FORMS = pytest.mark.parametrize("text", [INLINE, RESOURCE], ids=["inline", "resource"])


@FORMS
@pytest.mark.parametrize("size", [31, 1000, LEAST_DIGITS + 1, 10**6])
def test_chunks_may_end_anywhere(text, size):
    text *= 2
    source = abridge("", (text[at : at + size] for at in range(0, len(text), size)))
    assert len(source.text) < 2000
    assert "".join(restored(source.text, source.omitted)) == text


@FORMS
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_the_values(text, encoding, tmp_path):
    (path := tmp_path / "p.mlir").write_text(text, encoding, newline="\r\n")
    np.testing.assert_array_equal(eqsat.interpret(eqsat.load(path)), VALUES)


def test_a_character_or_a_line_break_may_span_two_chunks():
    data = "é\r\n€\r".encode()
    assert "".join(decode_chunks("", (bytes([byte]) for byte in data))) == "é\n€\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_gives_the_encoding_and_bad_bytes_their_line(encoding):
    data = "\ufeff\u010a\r\né\n".encode(encoding)
    assert "".join(decode_chunks("", (bytes([byte]) for byte in data))) == "\u010a\né\n"
    for chunks in [[data + b"\xdc\xdc"], [data, b"\xdc\xdc"]]:
        with pytest.raises(eqsat.Error, match="f is not UTF-8 or UTF-16 text: see line 3"):
            list(decode_chunks("f", chunks))


def test_runs_of_one_byte_keep_their_lengths():
    texts = [
        program(f'dense<"0x{"07" * size}">', f"tensor<{size}xi8>").replace("@main", f"@f{size}")
        for size in (LEAST_DIGITS, LEAST_DIGITS + 1)
    ]
    assert str(eqsat.parse("".join(texts))).count("dense<7>") == 2


@pytest.mark.parametrize(
    "text",
    [
        program(f'dense<"0x{DIGITS}">', f"tensor<{4 * VALUES.size}xf8E5M2>"),
        program("dense_resource<w>", f"tensor<{4 * VALUES.size}xf8E5M2>") + resources(DIGITS),
        f'module attributes {{my.table = dense<"0x{DIGITS}"> : {TYPE}}} {{{program("dense<0.>")}}}',
    ],
    ids=["constant", "resource", "attribute"],
)
def test_digits_that_pass_through_are_printed_whole(text):
    assert f'{DIGITS}"' in str(eqsat.optimize(eqsat.parse(text)).module)


@pytest.mark.parametrize(
    ("digits", "message"),
    [
        (DIGITS[:-1], "pairs of hex digits"),
        (f"{DIGITS}ZZ{DIGITS}", "pairs of hex digits"),
        (DIGITS[:-2], f"the literal has {VALUES.nbytes - 1}"),
    ],
    ids=["odd", "letters", "short"],
)
def test_damaged_digits_are_refused(digits, message):
    with pytest.raises(eqsat.Error, match=f"(?s)<string>:2:27: .*{message}"):
        eqsat.parse(program(f'dense<"0x{digits}">'))


def test_an_error_after_the_digits_has_its_true_column():
    text = program(f'dense<"0x{DIGITS}">', after=" ?")
    with pytest.raises(eqsat.Error, match=f":2:{len(text.splitlines()[1])}: ") as raised:
        eqsat.parse(text)
    *_, line, caret = str(raised.value).splitlines()
    assert line[caret.index("^")] == "?"
