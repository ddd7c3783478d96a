"""The code that no input of the domains reaches, and whether it turns on the secret."""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from verifair.errors import Span
from verifair.ir.inputs import Input
from verifair.ir.term import variables
from verifair.ir.values import terms_in
from verifair_python.inputs.probes import Probes


class Unreached(NamedTuple):
    """Some statements or an operand that was never run, with the branch that passes over it."""

    nodes: list[ast.AST]
    branch: ast.AST
    handler: ast.ExceptHandler | None
    span: Span

    @property
    def only_raises(self) -> bool:
        return isinstance(self.nodes[0], ast.Raise)

    @property
    def tests(self) -> list[ast.AST]:
        """The expressions that decide whether it runs."""
        if isinstance(self.branch, ast.BoolOp):
            return list(self.branch.values)
        return [part for name in ("test", "subject", "iter") if (part := getattr(self.branch, name, None))]


def unreached_code(probes: Probes) -> list[Unreached]:
    """Return it for each branch that was reached, in the order of the run."""
    found = []
    for branch in probes.surroundings:
        source = probes.visited[branch].source
        for handler, nodes in _arms(branch, source.parents[branch]):
            if dead := [node for node in nodes if node not in probes.visited]:
                found.append(Unreached(dead, branch, handler, source.span(dead[0])))
    return found


def _arms(branch: ast.AST, parent: ast.AST) -> Iterator[tuple[ast.ExceptHandler | None, list[ast.AST]]]:
    if isinstance(branch, ast.BoolOp):
        yield None, list(branch.values)
        return
    if isinstance(branch, ast.IfExp):
        yield None, [branch.body]
        yield None, [branch.orelse]
        return
    yield from ((handler, list(handler.body)) for handler in getattr(branch, "handlers", ()))
    yield from ((None, list(case.body)) for case in getattr(branch, "cases", ()))
    yield from ((None, list(getattr(branch, name, ()))) for name in ("body", "orelse"))
    # What follows it is an arm too, if the branch always leaves.
    for _, block in ast.iter_fields(parent):
        if isinstance(block, list) and branch in block:
            yield None, block[block.index(branch) + 1 :]


def turns_on(code: Unreached, secrets: Collection[Input], probes: Probes) -> bool:
    """Return whether the code, its test or a test before it reads a secret, or what is computed from one."""
    hidden = {variable for secret in secrets for variable in secret.variables}
    conditions, values = probes.surroundings[code.branch]
    if not hidden.isdisjoint(variables(conditions)):
        return True
    fields = {secret.name.rpartition(".")[2] for secret in secrets}
    records = {secret.name.partition(".")[0] for secret in secrets if "." in secret.name}
    parents = probes.visited[code.branch].source.parents
    for node in (part for whole in (*code.nodes, *code.tests) for part in ast.walk(whole)):
        if getattr(node, "attr", None) in fields or (isinstance(node, ast.Constant) and node.value in fields):
            return True
        if isinstance(node, ast.Name):
            if node.id in values and not hidden.isdisjoint(variables(terms_in(values[node.id]))):
                return True
            if node.id in records and _is_passed_on(node, parents, code):
                return True
    return False


def _is_passed_on(name: ast.Name, parents: dict[ast.AST, ast.AST], code: Unreached) -> bool:
    """Return whether unreached code hands the whole record to a function or one of its methods."""
    parent = parents[name]
    is_method = isinstance(parent, ast.Attribute) and getattr(parents[parent], "func", None) is parent
    is_whole = (is_method and getattr(parent, "attr", "") != "get") or not isinstance(
        parent, ast.Attribute | ast.Subscript
    )
    return is_whole and any(name in ast.walk(node) for node in code.nodes)


def has_calls(code: Collection[Unreached]) -> bool:
    """Return whether running it could have effects. It was never read, so any call or import could."""
    return any(
        isinstance(part, ast.Call | ast.Import | ast.ImportFrom | ast.Global | ast.Attribute | ast.Subscript)
        for each in code
        for node in each.nodes
        if not _only_builds_an_exception(node)
        for part in ast.walk(node)
    )


def _only_builds_an_exception(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) and sum(isinstance(part, ast.Call) for part in ast.walk(node)) <= 1
