import subprocess
import sys

import eqsat
from eqsat.dsl.defaults import builtin_properties, builtin_sources
from eqsat.dsl.resolve import resolve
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
        assert rule._concluded == resolve(each, builtin_properties())._concluded
        for direction in rule.directions:
            assert rule._needed_ops <= direction._named_ops, rule


def test_an_exact_build_parses_no_rule_of_fast_math_or_of_ops_that_it_lacks():
    script = """import numpy as np, eqsat
from eqsat.dsl import defaults
parsed, parse = [], defaults._statements
defaults._statements = lambda group: parsed.append(group) or parse(group)
eqsat.optimize(eqsat.trace(lambda x: (x @ x).T[:2], np.ones((8, 8))), cache=False)
assert parsed and not any(group.requires_fast_math for group in parsed)
assert not any(group.source.name.endswith("convolutions.rules") for group in parsed)"""
    subprocess.run([sys.executable, "-c", script], check=True)
