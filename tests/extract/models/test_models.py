"""The counting models, trip counts, and the measured model."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import eqsat
from eqsat.extract.choices import cost_model
from eqsat.extract.models import measured
from eqsat.extract.models.trip_counts import ASSUMED_TRIPS
from programs import build, tensor


def cost(name, module):
    return cost_model(name).program_cost(module.entry.body)


def test_the_counts_of_a_small_layer():
    def layer(b, x, w):
        product = b.add("dot", x, w, batch=((), ()), contract=((1,), (0,)))
        return b.add("transpose", b.add("tanh", product), permutation=(1, 0))

    module = build(layer, tensor(2, 3), tensor(3, 5))
    counts = [cost(name, module) for name in ("size", "flops", "bytes")]
    assert counts == [3, 2 * 2 * 3 * 5 + 10, 4 * ((6 + 15 + 10) + 20 + 20)]


def loop(start, direction, limit, step, update="add"):
    """Each trip takes 1000 flops, beside those of the counter."""
    limit = "%n" if limit is None else f"%limit\n%limit = stablehlo.constant dense<{limit}>"
    bound, _, constant = limit.partition("\n")
    return eqsat.parse(f"""
    func.func @main(%x: tensor<1000xf32>, %n: tensor<i32>) -> tensor<1000xf32> {{
      {constant and f"{constant} : tensor<i32>"}
      %start = stablehlo.constant dense<{start}> : tensor<i32>
      %step = stablehlo.constant dense<{step}> : tensor<i32>
      %r:2 = stablehlo.while(%i = %start, %v = %x) : tensor<i32>, tensor<1000xf32>
      cond {{
        %go = stablehlo.compare {direction}, %i, {bound} : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      }} do {{
        %j = stablehlo.{update} %i, %step : tensor<i32>
        %w = stablehlo.tanh %v : tensor<1000xf32>
        stablehlo.return %j, %w : tensor<i32>, tensor<1000xf32>
      }}
      return %r#1 : tensor<1000xf32>
    }}""")


def trips(module):
    return (cost("flops", module) - 1) / 1002


TESTS = {"LT": int.__lt__, "LE": int.__le__, "GT": int.__gt__, "GE": int.__ge__, "NE": int.__ne__}


@pytest.mark.parametrize("direction", TESTS)
@given(st.integers(-40, 40), st.integers(-40, 40), st.integers(-3, 3))
def test_a_counted_loop_is_priced_by_its_trips(direction, start, limit, step):
    ends = (n for n in range(100) if not TESTS[direction](start + n * step, limit))
    assert trips(loop(start, direction, limit, step)) == next(ends, ASSUMED_TRIPS)


def test_other_loops_get_the_assumed_trips_and_size_counts_a_body_once():
    assert trips(loop(0, "LT", None, 1)) == ASSUMED_TRIPS
    assert trips(loop(1, "LT", 1000, 2, "multiply")) == ASSUMED_TRIPS
    module = loop(0, "LT", 500, 1)
    assert cost("size", module) == module.entry.body.op_count
    assert cost("cpu", module) == pytest.approx(10 * cost("cpu", loop(0, "LT", 50, 1)), rel=0.01)


@pytest.mark.parametrize("name", ["size", "flops", "bytes", "cpu"])
def test_costing_takes_no_memory_by_shape_and_passes_opaque_ops(name):
    type = f"tensor<{2**40}xcomplex<f32>>"
    module = eqsat.parse(f"""
    func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.fft %x, type = FFT, length = [{2**40}] : ({type}) -> {type}
      %z = stablehlo.custom_call @mine(%y) : ({type}) -> {type}
      %w = stablehlo.multiply %z, %z : {type}
      return %w : {type}
    }}""")
    assert 0 < eqsat.optimize(module, cost=name).report.cost_after < math.inf


def test_kernels_are_timed_once_and_damaged_records_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(tmp_path))
    timed, run_time = [], measured._run_time
    measured._call_time()
    monkeypatch.setattr(measured, "_run_time", lambda each: timed.append(each) or run_time(each))
    x = tensor(256, 256)
    first = cost("measured", build(lambda b, x: b.add("tanh", x), x))
    assert cost("measured", build(lambda b, _, x: b.add("tanh", x), tensor(3), x)) == first
    assert len(timed) == 1

    (record,) = (path for path in tmp_path.glob("measured-*/*/*") if path.is_file())
    record.write_bytes(record.read_bytes()[:-1])
    assert 0 < cost("measured", build(lambda b, x: b.add("tanh", x), x)) < math.inf
    assert len(timed) == 2


def test_measuring_needs_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(tmp_path / "file"))
    assert cost("measured", build(lambda b, x: b.add("tanh", x), tensor(256, 256))) > 0
