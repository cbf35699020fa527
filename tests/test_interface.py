"""The public interface. Add to these tables what a release adds, and never change an entry."""

import csv
import inspect
import io
import json
from pathlib import Path

import numpy as np
import pytest

import eqsat
from eqsat.cache import cache_folder
from eqsat.cli import build_parser, main
from eqsat.dsl.functions import FUNCTIONS, NAMED_VALUES
from eqsat.dsl.terms import ELEMENT_TYPES, FAMILIES, NAMEABLE
from eqsat.ir.ops import OPS
from eqsat.optimizer.budget import StopReason

PROGRAM = Path(__file__).parent / "stored" / "0.1" / "program.mlir"

SIGNATURES = {
    "load": lambda path, dims=None, shapes=None: ...,
    "load_compiled": lambda path: ...,
    "parse": lambda text, dims=None, shapes=None: ...,
    "trace": lambda function, /, *examples: ...,
    "from_torch": lambda model, /, *examples: ...,
    "cond": lambda predicate, on_true, on_false, /, *operands: ...,
    "while_loop": lambda condition, body, state, /: ...,
    "fori_loop": lambda start, stop, body, state, /: ...,
    "default_rules": lambda: ...,
    "load_rules": lambda path: ...,
    "optimize": lambda module, rules=None, cost="portable", extractor="auto", fast_math=False,
        limits=None: ...,
    "compare": lambda module, costs=None, extractors=None, *, arguments=None, rules=None,
        fast_math=False, limits=None, threads=None: ...,
    "compile": lambda module, optimize=True, fast_math=False, threads=None, *, rules=None,
        cost="cpu", extractor="auto", limits=None: ...,
    "jit": lambda function=None, /, backend="native", fast_math=False, *, static_argnums=(),
        static_argnames=(), rules=None, cost=None, extractor="auto", limits=None: ...,
    "interpret": lambda module, *arrays: ...,
    "Limits": lambda *, rounds=256, nodes=None, seconds=None: ...,
}  # fmt: skip
COSTS = "size flops bytes cpu portable measured"
EXTRACTORS = "auto tree greedy ilp"
ROW = """model extractor program ops costs extraction_seconds lower_bound optimal run_seconds
    spread_seconds mismatch"""

READING = "--shape 0=2x3 --dim n=2"
SATURATION = """--rules a.rules --no-default-rules --disable r --fast-math --max-rounds 1
    --max-nodes 1 --time-limit 0.5"""
OPTIMIZATION = f"{READING} {SATURATION} --cost cpu --extractor auto"
OUTPUT = "-o out --output out"
COMMAND_LINES = [
    f"opt p {OPTIMIZATION} {OUTPUT} --report --dump-egraph g.json",
    f"run p x.npy y.npz {OPTIMIZATION} {OUTPUT} --report --seed 1 --check --time --threads 1",
    "run p --no-optimize --profile --emit llvm --emit asm",
    "run p --check-bounds",
    "compile p -o out --check-bounds",
    f"compile p {OPTIMIZATION} {OUTPUT} --report --threads 1 --no-optimize --no-cache",
    "run --compiled p x.npy --no-cache",
    "opt p --no-cache",
    f"explain p {OPTIMIZATION}",
    f"compare p x.npy y.npz {OPTIMIZATION} {OUTPUT} --threads 1 --json a --csv b --html c",
    "compare p --json --csv --html",
    f"extract g.json {OUTPUT} --extractor ilp --time-limit 0.5 --json",
    "rules check a.rules b.rules --only r --instances 1 --jobs 1 --seed 1",
    "rules prove a.rules b.rules --only r --jobs 1 --json",
    "rules list a.rules b.rules --only r",
]

UNARY = """abs acos acosh asin asinh atan atanh bessel_i1e bitcast cbrt ceil convert cos cosh
    count_leading_zeros digamma erf erf_inv erfc exp expm1 floor imag is_finite is_inf lgamma log
    log1p logistic negate not popcnt real reduce_precision round_nearest_afz round_nearest_even
    rsqrt sign sin sinh sqrt tan tanh"""
BINARY = """add and atan2 compare complex divide maximum minimum multiply next_after or polygamma
    power remainder shift_left shift_right_arithmetic shift_right_logical subtract xor zeta"""
MEMBERS = {
    "unary_elementwise": UNARY,
    "binary_elementwise": BINARY,
    "elementwise": f"{UNARY} {BINARY} clamp select",
    "view": "broadcast reshape reverse slice transpose",
    "combiner": "add and maximum minimum multiply or xor",
}
INDEXING = "window collapsed batch index_map index_axis"
SLIDING = "stride low high base_dilation window_dilation"
ATTRIBUTES = {
    "iota": "shape axis dtype",
    "compare": "direction order",
    "convert": "dtype",
    "bitcast": "dtype",
    "reinterpret": "dtype",
    "reduce_precision": "exponent_bits mantissa_bits",
    "reverse": "axes",
    "pad": "low high interior",
    "concatenate": "axis",
    "transpose": "permutation",
    "reshape": "shape",
    "broadcast": "shape axes",
    "slice": "start limit stride",
    "dynamic_slice": "sizes",
    "dynamic_update_slice": "",
    "gather": f"{INDEXING} sizes sorted",
    "scatter": f"{INDEXING} combiner sorted unique",
    "dot": "batch contract dtype precision algorithm",
    "reduce": "axes combiner",
    "reduce_window": f"window {SLIDING} combiner",
    "convolution": f"""lhs_axes rhs_axes result_axes {SLIDING} feature_groups batch_groups dtype
        precision""",
    "fft": "kind length",
    "cholesky": "lower",
    "triangular_solve": "left lower unit_diagonal transpose",
}
ATTRIBUTES_FOR_COST_MODELS = {
    "constant": "value",
    "reduce_with": "axes",
    "reduce_window_with": f"window {SLIDING}",
    "scatter_with": f"{INDEXING} sorted unique",
    "select_and_scatter": "window stride low high",
    "sort": "axis stable",
    "top_k": "k",
    "random_bits": "algorithm shape dtype",
    **dict.fromkeys(["while", "if", "case", "barrier"], ""),
}
FUNCTIONS_BY_ARITY = {
    1: """len identity inverse ranks sorted is_sorted shape rank size axes dtype unit_axes squeezed
        is_integer scalar is_splat is_finite_constant is_power_of_two is_diagonal diagonal stored
        varying_axes compact diagonal_indices is_diagonal_indices index""",
    2: """repeat common positions differing plus minus times larger smaller squeezed_axes holds
        splat is_neutral""",
    3: "replace reshaped_axes limits batching contracting dot_labels",
    4: "lhs_labels rhs_labels by_label products",
    7: "block",
    9: "min max sum all any flattened",  # any number
}
DTYPES = "i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64 f16 bf16 f32 f64 complex64 complex128"
KINDS = "bool signed unsigned float complex integer inexact number bits real"


def absent(names, present):
    return [name for name in names.split() if name not in present]


@pytest.fixture(scope="module")
def module():
    return eqsat.load(PROGRAM)


@pytest.fixture(scope="module")
def comparison(module):
    return eqsat.compare(module, ["size"], rules=[])


def test_the_package_exports_these_names_and_no_others():
    assert {*eqsat.__all__} == {*SIGNATURES, "Error", "Module", "Result", "Rule"}
    assert issubclass(eqsat.Error, Exception) and not hasattr(eqsat, "Region")


def test_the_command_and_the_package_tell_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"eqsat {eqsat.__version__}\n"


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_keeps_its_parameters(name):
    pinned, actual = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (SIGNATURES[name], getattr(eqsat, name))
    )
    assert actual[: len(pinned)] == pinned
    assert all(default is not inspect.Parameter.empty for *_, default in actual[len(pinned) :])


@pytest.mark.parametrize("name", ["optimize", "compile", "jit"])
def test_a_function_that_builds_takes_cache(name):
    parameter = inspect.signature(getattr(eqsat, name)).parameters["cache"]
    assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, True)


def test_a_program_keeps_its_fields(module):
    program = eqsat.compile(module, optimize=False)
    assert absent("inputs outputs save", dir(program)) == []
    assert absent("name shape dtype", dir(program.inputs[0])) == []


def test_results_keep_their_fields(module):
    result, rule = eqsat.optimize(module), eqsat.default_rules()[0]
    assert isinstance(result, eqsat.Result) and isinstance(result.module, eqsat.Module)
    assert isinstance(rule, eqsat.Rule)
    report = """ops_before ops_after cost_before cost_after eclasses enodes rounds seconds rules
        applied skipped used given_up stop_reason"""
    for owner, names in [
        (result, "module report egraph"),
        (result.report, report),
        (next(iter(result.report.rules.values())), "applied held_back skipped seconds"),
        (rule, "name file requires_fast_math"),
        (eqsat.Limits(), "rounds nodes seconds"),
    ]:
        assert absent(names, dir(owner)) == []
    reasons = {"saturated", "round limit", "node limit", "time limit", "conflicting constants"}
    assert reasons <= {*StopReason}


def test_compiled_code_takes_out(module):
    out = np.empty((256, 64), np.float32)
    assert eqsat.compile(module)(np.zeros((64, 256), np.float32), out=out) is out


def test_cost_models_and_extractors_keep_their_names():
    empty = eqsat.parse("func.func @main() { return }")
    for cost in COSTS.split():
        for extractor in EXTRACTORS.split():
            assert eqsat.optimize(empty, [], cost, extractor).report.ops_after == 0


def test_a_cost_model_gets_these_fields(module):
    asked, programs = {}, []

    class Model:
        def node_cost(self, op):
            asked[op.name] = op
            return 1

        def program_cost(self, ops):
            programs.append([op.name for op in ops])
            return len(ops)

    eqsat.optimize(module, [], Model)
    op = asked["transpose"]
    (x,), (result,) = op.operands, op.results
    assert dict(op.attributes) == {"permutation": (1, 0)} and result.shape == (256, 64)
    assert (x.shape, x.dtype, x.size, x.nbytes) == ((64, 256), np.float32, 16384, 65536)
    assert ["transpose", "abs", "abs", "tanh", "return"] in programs


def test_a_comparison_keeps_its_fields(comparison):
    assert absent("rows stop_reason egraph to_json to_csv to_html", dir(comparison)) == []
    assert absent(f"{ROW} module", dir(comparison.rows[0])) == []


def test_a_comparison_keeps_its_json_and_csv(comparison):
    data = json.loads(comparison.to_json())
    assert (data["version"], data["stop_reason"]) == (1, "saturated")
    assert absent(ROW, data["rows"][1]) == [] and data["rows"][1]["costs"] == {"size": 4}
    columns = next(csv.reader(io.StringIO(comparison.to_csv())))
    assert absent(ROW.replace("costs", "cost_size"), columns) == []


def test_e_graphs_and_extractions_keep_their_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["opt", str(PROGRAM), "--dump-egraph", "g.json", "-o", "out.mlir"]) == 0
    assert main(["extract", "g.json", "--json", "-o", "answer.json"]) == 0
    egraph, answer = (json.loads(Path(name).read_text()) for name in ("g.json", "answer.json"))
    assert absent("nodes root_eclasses class_data", egraph) == []
    assert absent("op children eclass cost", next(iter(egraph["nodes"].values()))) == []
    assert absent("type", egraph["class_data"][egraph["root_eclasses"][0]]) == []
    assert absent("choices cost optimal lower_bound", answer) == []


@pytest.mark.parametrize("line", COMMAND_LINES, ids=lambda line: line.split()[0])
def test_a_command_keeps_its_options(line):
    assert build_parser().parse_args(line.split()).command == line.split()[0]


def test_the_environment_variables_keep_their_names(module, monkeypatch):
    monkeypatch.setenv("EQSAT_THREADS", "0")
    with pytest.raises(eqsat.Error, match="EQSAT_THREADS"):
        eqsat.compile(module, optimize=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "shared")
    monkeypatch.setenv("EQSAT_CACHE_DIR", "own")
    assert cache_folder() == Path("own")
    monkeypatch.delenv("EQSAT_CACHE_DIR")
    assert cache_folder() == Path("shared/eqsat")


def test_ops_keep_their_names_and_the_order_of_their_attributes():
    assert absent(f"{MEMBERS['elementwise']} {' '.join(ATTRIBUTES)}", NAMEABLE) == []
    for op, names in (ATTRIBUTES | ATTRIBUTES_FOR_COST_MODELS).items():
        pinned, actual = (
            names.split(),
            [each for each in OPS[op].attributes if each.name != "regions"],
        )
        assert [each.name for each in actual[: len(pinned)]] == pinned, op
        assert all(each.optional for each in actual[len(pinned) :]), op


def test_families_keep_their_members():
    for family, members in MEMBERS.items():
        assert absent(members, FAMILIES[family]) == []


def test_rules_keep_their_functions_and_types():
    for arity, names in FUNCTIONS_BY_ARITY.items():
        for name in names.split():
            assert inspect.signature(FUNCTIONS[name]).bind(*range(arity))
    assert absent(f"{DTYPES} {KINDS}", ELEMENT_TYPES) == []
    assert absent(f"{DTYPES} true false inf", NAMED_VALUES) == []
