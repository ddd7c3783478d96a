"""The source lines through which the secret reaches the outcome."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from verifair.errors import Span
from verifair.ir.builder import Terms
from verifair.ir.evaluate import Evaluator
from verifair.ir.term import Assignment, Term, cone

_MAX_HIGHLIGHTS = 3


class Flow(NamedTuple):
    lines: tuple[Span, ...]
    highlights: tuple[Span, ...]


def flow_between(
    terms: Terms, secrets: Iterable[Term], roots: list[Term], people: tuple[Assignment, Assignment]
) -> Flow:
    import networkx

    order = cone(roots)
    graph = networkx.DiGraph((argument, term) for term in order for argument in term.args)
    graph.add_nodes_from(order)
    sources = [secret for secret in secrets if secret in graph]
    tainted: set[Term] = set(sources).union(*(networkx.descendants(graph, secret) for secret in sources))
    sites = _live_sites(terms, [term for term in order if term in tainted])
    lines: dict[tuple[str, int], Span] = {}
    for spans in sites.values():
        for span in spans:
            lines.setdefault(span[:2], span)

    # What to show first is where the two runs part, on a path along which they stay apart.
    first, second = map(Evaluator(roots), people)
    parted = graph.subgraph(term for term in order if repr(first[term]) != repr(second[term]))
    ends = [root for root in roots if root in parted]
    decisive = set(ends).union(*(networkx.ancestors(parted, end) for end in ends))
    nearest = [term for term in sites if term in decisive and not set(term.args).isdisjoint(sources)]
    highlights: dict[tuple[str, int], Span] = {}
    for term in nearest or [term for term in sites if term in decisive][:1]:
        for span in sorted(sites[term], key=lambda span: span.end - span.start):
            highlights.setdefault(span[:2], span)
    shown = list(highlights.values())[:_MAX_HIGHLIGHTS] or list(lines.values())[:1]
    return Flow(tuple(sorted(lines.values())), tuple(sorted(shown)))


def _live_sites(terms: Terms, path: list[Term]) -> dict[Term, list[Span]]:
    """Where each term on the path was computed.

    Terms are shared, so `gender == "F"` may also stand on a line that only picks a title. Such a line is
    left out: all that it built from the term is off the path.
    """
    on_path = set(path)
    spans: dict[Term, list[Span]] = defaultdict(list)
    users: dict[tuple[Term, str, int], list[Term]] = defaultdict(list)
    for term, span in terms.sites:
        spans[term].append(span)
        for argument in term.args:
            if argument in on_path:
                users[argument, span.file, span.line].append(term)
    live: dict[Term, list[Span]] = {}
    kept: set[tuple[Term, str, int]] = set()
    for term in reversed(path):
        useful = [
            span
            for span in spans[term]
            if not (here := users[term, span.file, span.line])
            or any((u, span.file, span.line) in kept for u in here)
        ]
        live[term] = useful or (spans[term] if term.args else [])
        kept.update((term, span.file, span.line) for span in live[term])
    return {term: live[term] for term in path if live[term]}
