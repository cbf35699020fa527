import eqsat
from programs import build, splat, tensor


def test_a_family_variable_may_have_the_name_of_an_op(rules):
    mine = rules("rule r for fma in multiply | divide: fma(x, 1) => x")
    module = build(lambda b, x: b.add("divide", x, splat(b, 1, x)), tensor(3))
    assert eqsat.optimize(module, mine).report.applied
