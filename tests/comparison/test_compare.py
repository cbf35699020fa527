import csv
import io
import json
import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import eqsat
from eqsat.optimizer import driver
from programs import build, ops, reduce, splat, tensor

SUM = build(lambda b, x: b.add("add", x, x), tensor(8))


def no_sums(op):
    return math.inf if op.name == "add" else 1


def test_one_saturation_gives_a_row_for_each_pair(rules, monkeypatch):
    calls, saturate = [], driver.saturate
    monkeypatch.setattr(driver, "saturate", lambda *a: calls.append(a) or saturate(*a))
    doubling = rules("rule doubling:\n  x + x => x * 2\n")
    result = eqsat.compare(SUM, ["size", no_sums], ["greedy", "ilp"], rules=doubling)
    assert len(calls) == 1
    assert [(r.model, r.extractor, r.program, r.optimal, r.lower_bound) for r in result.rows] == [
        (None, None, 0, None, None),
        ("size", "greedy", 0, None, None),
        ("size", "ilp", 0, True, 1),
        ("no_sums", "greedy", 1, None, None),
        ("no_sums", "ilp", 1, True, 2),
    ]
    first, last = result.rows[0], result.rows[-1]
    assert (first.costs, last.costs) == (
        {"size": 1, "no_sums": math.inf},
        {"size": 2, "no_sums": 2},
    )
    assert "multiply" in ops(last.module)
    assert all(r.run_seconds > 0 and r.spread_seconds >= 0 and not r.mismatch for r in result.rows)
    assert json.loads(result.to_json())["rows"][0]["costs"]["no_sums"] is None


def test_models_of_one_name_stay_apart():
    result = eqsat.compare(SUM, [lambda op: 1, lambda op: 2], "tree", rules=[])
    assert result.rows[0].costs == {"<lambda>": 1, "<lambda> 2": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": []}, "at least one cost model"),
        ({"costs": [3]}, "a cost model must be"),
        ({"extractors": [3]}, "unknown extractor 3"),
        ({"arguments": []}, "takes 1 argument, got 0"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.compare(SUM, **options)


def page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_the_page_stands_alone_and_names_stay_text():
    name = "</script><img src=x><!-- /* script */"
    module = eqsat.parse(str(SUM).replace("@main", f'@"{name}"'))

    def model(op):
        return 1

    model.__name__ = name
    page = eqsat.compare(module, [model], rules=[]).to_html()
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, *dict(attributes)))
    parser.feed(page)
    assert [tag for tag, *_ in tags].count("script") == 2
    assert not any({"img", "src", "href"} & set(tag) for tag in tags)
    assert name in page_data(page)["name"] and page_data(page)["rows"][1]["model"] == name


def test_the_page_says_which_programs_use_each_e_node(rules):
    doubling = rules("rule doubling:\n  x + x => x * 2\n")
    both = build(lambda b, x: [b.add("add", x, x), b.add("multiply", x, splat(b, 2, x))], tensor(8))
    classes = page_data(eqsat.compare(both, [no_sums], rules=doubling).to_html())["classes"]
    used = {node["label"]: node["programs"] for each in classes.values() for node in each["nodes"]}
    assert used == {"add": [0], "multiply": [0, 1], "constant 2.0": [0, 1], "parameter 0": [0, 1]}


def test_a_check_is_not_made_void_by_arguments_that_give_nan(rules):
    def body(b, x):
        return reduce(b, b.add("negate", b.add("log", x)), [0])

    wrong = rules("rule wrong:\n  negate(x) => x\n")
    rows = eqsat.compare(build(body, tensor(64)), "size", rules=wrong).rows
    assert [bool(row.mismatch) for row in rows] == [False, True]


def test_a_name_in_csv_is_no_formula_and_a_number_stays_one():
    comparison = eqsat.compare(SUM, ["size"], ["greedy"])
    names = [start + "1+1" for start in "=+-@\t\r"]
    rows = [replace(comparison.rows[-1], model=name, lower_bound=-1.5) for name in [*names, "a-b"]]
    records = list(csv.DictReader(io.StringIO(replace(comparison, rows=rows).to_csv())))
    assert [record["model"] for record in records] == [*(f"'{c}1+1" for c in "=+-@\t\n"), "a-b"]
    assert {record["lower_bound"] for record in records} == {"-1.5"}
