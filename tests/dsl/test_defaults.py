import os
import subprocess
import sys

import eqsat
from eqsat.dsl.defaults import builtin_properties, builtin_sources
from eqsat.dsl.direction import arities_up_to
from eqsat.dsl.resolve import resolve
from eqsat.dsl.rewrite import Apply
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.dsl.syntax.tree import Definition
from eqsat.optimizer.greedy.simplifier import Simplifier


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
        if not (rule._may_simplify or rule._concluded):
            assert not any(map(Simplifier.may_take_direction, rule.directions))
        for direction in rule.directions:
            for rewrite in direction.rewrites(arities_up_to(direction.widest + 1)):
                terms = (term for term in rewrite.matched if isinstance(term, Apply))
                assert rule._needed_ops <= {t.head for t in terms} - set(rewrite.families), rule


def test_a_build_parses_only_rules_that_it_may_use_and_the_next_process_none(tmp_path):
    script = """import sys, numpy as np, eqsat
from eqsat.dsl.syntax import parser
parse = parser.parse_statements
parser.parse_statements = lambda source, text: print(text.strip()) or parse(source, text)
eqsat.optimize(eqsat.trace(lambda x: (x @ x).T[:2], np.ones([int(sys.argv[1])] * 2)))"""
    environment = os.environ | {"EQSAT_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script, size], env=environment, text=True)
        for size in ("8", "9")
    )
    assert "compose_transposes" in first and "fast_math" not in first
    assert "convolution(" not in first and not second
