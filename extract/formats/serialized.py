"""E-graphs in the JSON format of egraph-serialize, which extraction-gym uses."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

from eqsat.errors import Error, Location, Source
from eqsat.extract.formats.labels import node_label
from eqsat.extract.pricing import Priced
from eqsat.extract.solvers.greedy import settle
from eqsat.extract.solvers.problem import LARGEST_COST, Choice, Option, Problem


@dataclass(frozen=True)
class NamedProblem:
    problem: Problem
    class_names: list[str]
    node_names: list[list[str]]

    def choices(self, choice: Choice) -> dict[str, str]:
        """The chosen e-node's name for each e-class that the roots need, children first."""
        used = self.problem.used(choice)
        return {self.class_names[c]: self.node_names[c][choice[c]] for c in used}


def read_egraph(source: Source) -> NamedProblem:
    """The e-graph, less e-nodes that are subsumed, cost infinity or have no finite term."""
    try:
        data = json.loads(source.text, parse_int=float)
    except json.JSONDecodeError as error:
        place = Location(source, error.lineno, error.colno)
        raise Error(f"malformed JSON: {error.msg.removesuffix(' at')}", place) from None
    except RecursionError:
        raise Error(f"{source.name}: the JSON is nested too deeply") from None
    try:
        return _problem(data)
    except Error as error:
        raise Error(f"{source.name}: {error}") from None


def _field(owner: Any, name: str, kind: type, subject: str, default: Any = None) -> Any:
    kinds = {dict: "an object", list: "a list of strings", str: "a string", float: "a number"}
    if not isinstance(owner, dict):
        raise Error(f"{subject} must be an object")
    value = owner.get(name, default)
    if type(value) is not kind or (type(value) is list and not all(type(x) is str for x in value)):
        raise Error(f'{subject} needs "{name}", {kinds[kind]}')
    return value


def _problem(data: Any) -> NamedProblem:
    nodes = _field(data, "nodes", dict, "the e-graph")
    roots = _field(data, "root_eclasses", list, "the e-graph")
    if not roots:
        raise Error('"root_eclasses" is empty, so there is nothing to extract')
    numbers: dict[str, int] = {}
    class_of = {
        name: numbers.setdefault(_field(node, "eclass", str, f"node {name!r}"), len(numbers))
        for name, node in nodes.items()
    }
    classes: list[dict[str, Option]] = [{} for _ in numbers]
    for name, node in nodes.items():
        children = _field(node, "children", list, f"node {name!r}", [])
        cost = _field(node, "cost", float, f"node {name!r}", 1.0)
        if missing := [child for child in children if child not in nodes]:
            raise Error(f"node {name!r} has the child {missing[0]!r}, which is not a node")
        if not (abs(cost) <= LARGEST_COST or cost == math.inf):
            raise Error(f"node {name!r} costs {cost}, not a number within ±{LARGEST_COST}")
        if cost < math.inf and node.get("subsumed") is not True:
            operands = tuple(dict.fromkeys(class_of[child] for child in children))
            classes[class_of[name]][name] = Option(cost, operands)

    whole = Problem([list(options.values()) for options in classes], ())
    finite = sorted(eclass for eclass, _, _ in settle(whole, lambda *_: 0.0))
    new = {eclass: number for number, eclass in enumerate(finite)}
    for root in roots:
        if root not in numbers:
            raise Error(f"the root {root!r} is not the e-class of any node")
        if numbers[root] not in new:
            raise Error(f"the root {root!r} has no finite term")
    kept = [
        {
            name: Option(cost, tuple(new[child] for child in children))
            for name, (cost, children) in classes[eclass].items()
            if all(child in new for child in children)
        }
        for eclass in finite
    ]
    problem = Problem([list(each.values()) for each in kept], tuple(new[numbers[r]] for r in roots))
    names = list(numbers)
    return NamedProblem(problem, [names[eclass] for eclass in finite], list(map(list, kept)))


def write_egraph(priced: Priced) -> str:
    """The e-graph as JSON. A child is named by the first e-node of its e-class."""
    classes = priced.snapshot.classes
    nodes = {
        f"{eclass}.{position}": {
            "op": node_label(node),
            "children": [f"{operand}.0" for operand in node.operands],
            "eclass": str(eclass),
            "cost": priced.problem.classes[eclass][position].cost,
        }
        for eclass, members in enumerate(classes)
        for position, node in enumerate(members)
    }
    data = {
        "nodes": nodes,
        "root_eclasses": [str(root) for root in dict.fromkeys(priced.snapshot.roots)],
        "class_data": {str(c): {"type": str(members[0].type)} for c, members in enumerate(classes)},
    }
    return json.dumps(data) + "\n"
