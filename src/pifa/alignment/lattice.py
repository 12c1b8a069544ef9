"""Lattice alignment, for texts that allow several token sequences: sclite's markup, and merged compounds."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, product
from typing import NamedTuple

import polars as pl
from rapidfuzz.distance import Levenshtein

from pifa.alignment.costs import EDIT_WEIGHTS, ERROR_COST, SUBSTITUTION_COST, TIE_ORDER
from pifa.io.parsing import markup

_MAX_UNSPLIT_CELLS = 400
_SPLIT_MARGIN = 2  # the minimum number of hits on each side of a split point
_MAX_SPAN_TOKENS = 300
_MAX_ENUMERATED_PATHS = 500
_MAX_COMPOUND_LENGTH = 99
_MARKUP_PATTERN = re.compile(f"([{markup.OPEN}{markup.OR}{markup.CLOSE}]|[{markup.OPTIONAL}{markup.FRAGMENT}]+\\S*)")
# The costs are scaled, so that a hit can break ties between paths of different lengths.
_COST_SCALE = 1 << 20
_ERROR_COST = ERROR_COST * _COST_SCALE
_SUBSTITUTION_COST = SUBSTITUTION_COST * _COST_SCALE
_HIT_COST = -1


class Arc(NamedTuple):
    """An incoming arc of a node. An empty `token` is an epsilon arc."""

    source: int
    token: str
    is_optional: bool = False
    fragment: str = ""  # "start" if `token` is a word's prefix, "end" if it is a suffix


type Lattice = list[list[Arc]]  # the incoming arcs of each node, in topological order
# Symbols and transitions are plain tuples, because inner loops create them.
type Symbol = tuple[str, bool, str]  # text or a delimiter of alternatives, then `is_optional` and `fragment` as in Arc
type Element = str | tuple[Symbol, ...]  # a plain token, or the symbols of one choice
type Operand = Arc | list[str] | None  # an arc, the tokens of a split compound, or a gap
type Transition = tuple[int, int, int, str, Operand, Operand]  # cost, both source nodes, op, both operands


@dataclass(frozen=True)
class LatticeOptions:
    """Whether to honour optional words and fragments, and whether to merge compounds."""

    optional_words: bool = True
    fragments: bool = True
    compounds: bool = False

    def split_markup(self, text: str) -> Iterator[Symbol]:
        """Yield the spans of plain text, the delimiters and the marked words of `text`."""
        for chunk in _MARKUP_PATTERN.split(text):
            content = chunk.lstrip(markup.OPTIONAL + markup.FRAGMENT)
            is_optional = self.optional_words and markup.OPTIONAL in chunk
            has_literal_brackets = markup.OPTIONAL in chunk and not is_optional
            if is_optional:
                content = content[1:-1]
            if self.fragments and markup.FRAGMENT in chunk and not has_literal_brackets:
                yield content.strip("-"), is_optional, "start" if content.endswith("-") else "end"
            else:
                yield content, is_optional, ""


class _Choice(NamedTuple):
    """A set of alternatives or one marked word, which replaces the tokens from `start` to `end` of the first path."""

    start: int
    end: int
    symbols: tuple[Symbol, ...]


@dataclass(frozen=True)
class _ParsedText:
    """`tokens` is the first path: the one that takes the first alternative of each of the `choices`."""

    tokens: list[str]
    choices: list[_Choice]

    @classmethod
    def from_text(cls, text: str, options: LatticeOptions, get_tokens: Callable[[str], list[str]]) -> _ParsedText:
        tokens: list[str] = []
        choices: list[_Choice] = []
        symbols: list[Symbol] = []
        choice_start = 0
        first_alternative_stack: list[bool] = []  # for each open choice, whether its first alternative is being read
        for chunk, is_optional, fragment in options.split_markup(text):
            if not symbols:
                choice_start = len(tokens)
            if chunk == markup.OPEN:
                first_alternative_stack.append(True)
                symbols.append((chunk, False, ""))
            elif first_alternative_stack and chunk == markup.OR:
                first_alternative_stack[-1] = False
                symbols.append((chunk, False, ""))
            elif first_alternative_stack and chunk == markup.CLOSE:
                first_alternative_stack.pop()
                symbols.append((chunk, False, ""))
            else:
                if all(first_alternative_stack):
                    tokens += get_tokens(chunk)
                if first_alternative_stack or is_optional or fragment:
                    symbols += [(token, is_optional, fragment) for token in get_tokens(chunk)]
            if symbols and not first_alternative_stack:
                choices.append(_Choice(choice_start, len(tokens), tuple(symbols)))
                symbols = []
        return cls(tokens, choices)

    @cached_property
    def choice_interior_indices(self) -> set[int]:
        return {index for start, end, _ in self.choices for index in range(start + 1, end)}

    def get_elements(self, start: int, end: int, is_last_span: bool) -> tuple[Element, ...]:
        """Return the tokens and choices from `start` to `end`. The last span includes empty choices at `end`."""
        first_choice = bisect_left(self.choices, (start,))
        end_choice = bisect_left(self.choices, (end + 1 if is_last_span else end,))
        elements: list[Element] = []
        for choice in self.choices[first_choice:end_choice]:
            elements += [*self.tokens[start : choice.start], choice.symbols]
            start = choice.end
        return (*elements, *self.tokens[start:end])


def build_lattice(elements: Sequence[Element]) -> Lattice:
    lattice: Lattice = [[]]
    node = 0
    open_choices: list[tuple[int, list[int]]] = []  # the start node, and the end node of each finished alternative
    for element in elements:
        symbols = ((element, False, ""),) if isinstance(element, str) else element
        for token, is_optional, fragment in symbols:
            if token == markup.OPEN:
                open_choices.append((node, []))
            elif token in (markup.OR, markup.CLOSE) and open_choices:
                start_node, end_nodes = open_choices[-1]
                end_nodes.append(node)
                node = start_node
                if token == markup.CLOSE:
                    open_choices.pop()
                    lattice.append([Arc(end_node, "") for end_node in end_nodes])
                    node = len(lattice) - 1
            else:
                lattice.append([Arc(node, token, is_optional, fragment)])
                node = len(lattice) - 1
    return lattice


def _is_match(ref: Arc, hyp: Arc) -> bool:
    for arc, other_arc in ((ref, hyp), (hyp, ref)):
        if arc.fragment == "start":
            return other_arc.token.startswith(arc.token)
        if arc.fragment == "end":
            return other_arc.token.endswith(arc.token)
    return ref.token == hyp.token


def _find_split_compounds(lattice: Lattice, words: set[str]) -> dict[int, list[tuple[int, list[str]]]]:
    """Map each end node to the start node and tokens of each run of two or more that concatenates to one of `words`."""
    suffixes = {word[start:] for word in words if len(word) <= _MAX_COMPOUND_LENGTH for start in range(len(word))}
    compounds: dict[int, list[tuple[int, list[str]]]] = {}
    for end_node in range(len(lattice)):
        node = end_node
        run: list[str] = []
        while len(lattice[node]) == 1 and (arc := lattice[node][0]).token:
            node = arc.source
            run = [arc.token, *run]
            compound = "".join(run)
            if compound not in suffixes:
                break
            if len(run) > 1 and compound in words:
                compounds.setdefault(end_node, []).append((node, run))
    return compounds


def _collect_tokens(lattice: Lattice) -> set[str]:
    return {arc.token for arcs in lattice for arc in arcs}


def select_best_paths(
    refs: pl.Series, hyps: pl.Series, options: LatticeOptions, tokenize_texts: Callable[[pl.Series], pl.Series]
) -> pl.DataFrame:
    """Return each pair's minimum-cost paths as plain texts, in which every hit has the reference's spelling.

    The columns are `ref`, `hyp` and `shared_ref`, which is the path through the first alternatives of the reference.

    Args:
        refs: References, which may contain markup.
        hyps: Hypotheses, which may contain markup.
        options: How to interpret the markup, and whether to merge compounds.
        tokenize_texts: Normalises and tokenises a column of texts without markup.
    """
    chunks = list({chunk for text in pl.concat([refs, hyps]).unique() for chunk, _, _ in options.split_markup(text)})
    tokens_by_chunk = dict(zip(chunks, tokenize_texts(pl.Series(chunks, dtype=pl.String)).to_list()))

    @cache
    def parse_text(text: str) -> _ParsedText:
        return _ParsedText.from_text(text, options, tokens_by_chunk.__getitem__)

    @cache
    def align_elements(ref: tuple[Element, ...], hyp: tuple[Element, ...]) -> tuple[list[str], list[str]]:
        ref_lattice, hyp_lattice = build_lattice(ref), build_lattice(hyp)
        if not options.compounds:
            ref_paths, hyp_paths = _enumerate_paths(ref_lattice), _enumerate_paths(hyp_lattice)
            # Exhaustive search is faster for few paths. At equal cost, the longest pair has the most hits.
            if 0 < len(ref_paths) * len(hyp_paths) <= _MAX_ENUMERATED_PATHS:
                return min(
                    product(ref_paths, hyp_paths),
                    key=lambda paths: (Levenshtein.distance(*paths, weights=EDIT_WEIGHTS), -len(paths[0] + paths[1])),
                )
        return align_lattices(ref_lattice, hyp_lattice, options.compounds)

    ref_texts, hyp_texts = [], []
    for ref, hyp in zip(map(parse_text, refs), map(parse_text, hyps)):
        ref_path: list[str] = []
        hyp_path: list[str] = []
        split_points = _find_split_points(ref, hyp)
        for (ref_start, hyp_start), (ref_end, hyp_end) in pairwise(split_points):
            ref_tokens, hyp_tokens = ref.tokens[ref_start:ref_end], hyp.tokens[hyp_start:hyp_end]
            if ref_tokens != hyp_tokens or len(split_points) == 2:
                is_last_span = (ref_end, hyp_end) == split_points[-1]
                ref_elements = ref.get_elements(ref_start, ref_end, is_last_span)
                hyp_elements = hyp.get_elements(hyp_start, hyp_end, is_last_span)
                if options.compounds or any(not isinstance(element, str) for element in ref_elements + hyp_elements):
                    ref_tokens, hyp_tokens = align_elements(ref_elements, hyp_elements)
            ref_path += ref_tokens
            hyp_path += hyp_tokens
        ref_texts.append(" ".join(ref_path))
        hyp_texts.append(" ".join(hyp_path))
    shared_refs = [" ".join(parse_text(text).tokens) for text in refs]
    return pl.DataFrame({"ref": ref_texts, "hyp": hyp_texts, "shared_ref": shared_refs}).cast(pl.String)


def _enumerate_paths(lattice: Lattice) -> list[list[str]]:
    """Return all paths, or none if they exceed `_MAX_ENUMERATED_PATHS` or an arc is optional or a fragment."""
    paths_by_node: list[list[list[str]]] = [[[]]]
    for arcs in lattice[1:]:
        if any(arc.is_optional or arc.fragment for arc in arcs):
            return []
        if sum(len(paths_by_node[arc.source]) for arc in arcs) > _MAX_ENUMERATED_PATHS:
            return []
        paths_by_node.append(
            [[*prefix, arc.token] if arc.token else prefix for arc in arcs for prefix in paths_by_node[arc.source]]
        )
    return paths_by_node[-1]


def _find_split_points(ref: _ParsedText, hyp: _ParsedText) -> list[tuple[int, int]]:
    """Return the index pairs at which to split both texts: inside the matching blocks of their first paths."""
    split_points = [(0, 0)]
    if len(ref.tokens) * len(hyp.tokens) <= _MAX_UNSPLIT_CELLS:
        return [*split_points, (len(ref.tokens), len(hyp.tokens))]

    def is_outside_choices(ref_index: int, hyp_index: int) -> bool:
        return ref_index not in ref.choice_interior_indices and hyp_index not in hyp.choice_interior_indices

    def add_split_point(ref_end: int, hyp_end: int) -> None:
        ref_start, hyp_start = split_points[-1]
        ref_length, hyp_length = ref_end - ref_start, hyp_end - hyp_start
        span_count = 1 + (min(ref_length, hyp_length) - 1) // _MAX_SPAN_TOKENS
        # A long span without a matching block is split at equal intervals.
        if span_count > 1 and ref.tokens[ref_start:ref_end] != hyp.tokens[hyp_start:hyp_end]:
            for span_index in range(1, span_count):
                ref_index = ref_start + ref_length * span_index // span_count
                hyp_index = hyp_start + hyp_length * span_index // span_count
                if is_outside_choices(ref_index, hyp_index):
                    split_points.append((ref_index, hyp_index))
        if (ref_end, hyp_end) != split_points[-1]:
            split_points.append((ref_end, hyp_end))

    for block in Levenshtein.editops(ref.tokens, hyp.tokens, score_hint=len(ref.tokens) // 4).as_matching_blocks():
        offsets = range(_SPLIT_MARGIN, block.size - _SPLIT_MARGIN + 1) if block.size else [0]
        for ordered_offsets in (offsets, offsets[::-1]):  # split at the block's first and last valid offsets
            for offset in ordered_offsets:
                if is_outside_choices(block.a + offset, block.b + offset):
                    add_split_point(block.a + offset, block.b + offset)
                    break
    return split_points


def align_lattices(ref: Lattice, hyp: Lattice, merges_compounds: bool = False) -> tuple[list[str], list[str]]:
    """Return the pair of paths with the fewest errors, then the fewest substitutions, then the most hits."""
    ref_compounds = _find_split_compounds(ref, _collect_tokens(hyp)) if merges_compounds else {}
    hyp_compounds = _find_split_compounds(hyp, _collect_tokens(ref)) if merges_compounds else {}

    def iter_transitions(i: int, j: int) -> Iterator[Transition]:
        """Yield the transitions into reference node `i` and hypothesis node `j`."""
        for ref_arc in ref[i]:
            for hyp_arc in hyp[j]:
                if ref_arc.token and hyp_arc.token:
                    if _is_match(ref_arc, hyp_arc):
                        yield _HIT_COST, ref_arc.source, hyp_arc.source, "=", ref_arc, hyp_arc
                    else:
                        yield _SUBSTITUTION_COST, ref_arc.source, hyp_arc.source, "S", ref_arc, hyp_arc
            for start_node, run in hyp_compounds.get(j, ()):
                if "".join(run) == ref_arc.token:
                    yield _HIT_COST, ref_arc.source, start_node, "=", ref_arc, run
        for start_node, run in ref_compounds.get(i, ()):
            for hyp_arc in hyp[j]:
                if "".join(run) == hyp_arc.token:
                    yield _HIT_COST, start_node, hyp_arc.source, "=", run, hyp_arc
        for hyp_arc in hyp[j]:
            yield _get_gap_cost(hyp_arc), i, hyp_arc.source, "" if hyp_arc.is_optional else "I", None, hyp_arc
        for ref_arc in ref[i]:
            yield _get_gap_cost(ref_arc), ref_arc.source, j, "=" if ref_arc.is_optional else "D", ref_arc, None

    costs = [[0] * len(hyp) for _ in ref]
    for i, row in enumerate(costs):
        for j in range(0 if i else 1, len(hyp)):
            row[j] = min(cost + costs[from_i][from_j] for cost, from_i, from_j, _, _, _ in iter_transitions(i, j))
    ref_path: list[str] = []
    hyp_path: list[str] = []
    i, j = len(ref) - 1, len(hyp) - 1
    while i or j:
        optimal_transitions = (
            (from_i, from_j, op, ref_operand, hyp_operand)
            for cost, from_i, from_j, op, ref_operand, hyp_operand in iter_transitions(i, j)
            if cost + costs[from_i][from_j] == costs[i][j]
        )
        i, j, op, ref_operand, hyp_operand = min(optimal_transitions, key=lambda step: TIE_ORDER.index(step[2] or "I"))
        if op:
            ref_path += _get_tokens(ref_operand)[::-1]
            hyp_path += _get_tokens(ref_operand if op == "=" else hyp_operand)[::-1]
    return [token for token in ref_path[::-1] if token], [token for token in hyp_path[::-1] if token]


def _get_gap_cost(arc: Arc) -> int:
    return _ERROR_COST if arc.token and not arc.is_optional else 0


def _get_tokens(operand: Operand) -> list[str]:
    if isinstance(operand, Arc):
        return [operand.token]
    return operand or []
