import subprocess
import sys

import eqsat
from eqsat.dsl.defaults import builtin_sources
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.dsl.syntax.tree import Definition


def test_the_default_rules_are_those_of_their_files_parsed_whole():
    whole = [s for source in builtin_sources() for s in parse_statements(source)]
    whole = [statement for statement in whole if isinstance(statement, Definition)]
    by_place = {rule.location: rule for rule in eqsat.default_rules()}
    assert len({rule.name for rule in by_place.values()}) == len(eqsat.default_rules())
    for each in whole:
        rule = by_place[each.name.location]
        assert (rule.name, rule.requires_fast_math) == (each.name.head, bool(each.requirement))
        assert rule.supersedes == bool(each.supersedes)
        assert len(rule.directions) == bool(each.lhs.parts) + each.bidirectional


def test_an_exact_build_parses_no_rule_of_fast_math():
    script = """import numpy as np, eqsat
from eqsat.dsl import defaults
eqsat.optimize(eqsat.trace(lambda x: (x @ x).T[:2], np.ones((8, 8))))
assert defaults._statements.cache_info().currsize == 1"""
    subprocess.run([sys.executable, "-c", script], check=True)
