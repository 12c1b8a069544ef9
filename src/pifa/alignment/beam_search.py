"""Multi-stream alignment by beam search, whose time is linear, not exponential, in the number of streams."""

from collections.abc import Sequence

import numpy as np

from pifa.alignment.costs import Gains
from pifa.alignment.streams import Pair, Stream
from pifa.stats import Floats, Ints

_BEAM_SIZE = 120  # per ranking
# States are ranked by their gain, minus a fraction of an error per consumed reference token. 1 ranks by the errors so
# far, which suits an accurate hypothesis. It rewards postponing deletions, so a lower value suits an inaccurate one.
_CONSUMED_TOKEN_PENALTIES = (1, 0.25)
_TIME_PENALTY_PER_SECOND = 1e-4  # breaks ties in favour of the nearest reference token


def search_streams(streams: Sequence[Stream], hyp_codes: Ints, times: Floats, ref_times: Floats) -> list[Pair]:
    """Return the pairs of a low-cost alignment, in hypothesis order. It approximates `align_streams`.

    A state is one index per stream into the concatenated tokens. Each hypothesis token is inserted, substituted for a
    stream's next token, or matched with a stream's next equal token.

    Args:
        streams: The reference tokens, by speaker.
        hyp_codes: The code of each hypothesis token.
        times: The time of each hypothesis token, in seconds.
        ref_times: The estimated time of each token of the concatenated `streams`.
    """
    ref = Stream.concatenate(streams)
    gains = Gains.from_max_pairs(len(hyp_codes))
    offsets = np.cumsum([0, *(len(stream.codes) for stream in streams)])[:-1]
    windows = np.array([stream.compute_windows(times) for stream in streams]).transpose(2, 1, 0) + offsets
    hash_weights = np.random.default_rng(0).integers(1 << 62, size=len(streams))
    states = offsets[None, :]
    scores = np.zeros(1)
    backpointers = []
    for code, time, (starts, ends) in zip(hyp_codes, times, windows):
        states = np.maximum(states, starts)
        window = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends)])
        candidates = window[ref.is_in_range(window, time)]
        hits = candidates[ref.codes[candidates] == code]
        targets = np.stack([_find_next(hits, states), _find_next(candidates[~ref.is_optional[candidates]], states)])
        is_valid = targets < ends
        is_valid[1] &= targets[1] != targets[0]
        is_substitution, parents, axes = np.nonzero(is_valid)
        targets = targets[is_valid]
        pair_scores = scores[parents] + np.where(is_substitution, gains.substitution, gains.hit)
        pair_scores -= gains.error_cost * ref.is_optional[targets]
        pair_scores -= _TIME_PENALTY_PER_SECOND * np.abs(ref_times[targets] - time)
        pair_states = states[parents]
        pair_states[np.arange(len(axes)), axes] = targets + 1

        parents = np.concatenate([np.arange(len(states)), parents])
        targets = np.concatenate([np.full(len(states), -1), targets])
        states, scores = np.concatenate([states, pair_states]), np.concatenate([scores, pair_scores])
        selected = _prune_states(states, scores / gains.error_cost, states @ hash_weights)
        states, scores = states[selected], scores[selected]
        backpointers.append(np.array([parents[selected], targets[selected]], np.int32))

    pairs = []
    state_index = int(scores.argmax())
    for hyp_index in reversed(range(len(hyp_codes))):
        state_index, target = backpointers[hyp_index][:, state_index].tolist()
        if target >= 0:
            stream_index = int(np.searchsorted(offsets, target, "right")) - 1
            pairs.append(Pair(hyp_index, stream_index, target - int(offsets[stream_index])))
    return pairs[::-1]


def _find_next(sorted_indices: Ints, states: Ints) -> Ints:
    """Return the first of `sorted_indices` at or after each index in `states`, or the maximum integer."""
    return np.asarray(np.append(sorted_indices, np.iinfo(np.int64).max)[np.searchsorted(sorted_indices, states)])


def _prune_states(states: Ints, scores: Floats, hashes: Ints) -> Ints:
    """Return the indices of the distinct `states` that are among the best by any ranking. `scores` are in errors."""
    order = np.argsort(-scores)
    indices = order[np.unique(hashes[order], return_index=True)[1]]
    if len(indices) <= _BEAM_SIZE:
        return indices
    scores, consumed_counts = scores[indices], states[indices].sum(axis=1)
    is_selected = np.zeros(len(indices), bool)
    for penalty in _CONSUMED_TOKEN_PENALTIES:
        is_selected[np.argpartition(penalty * consumed_counts - scores, _BEAM_SIZE)[:_BEAM_SIZE]] = True
    return indices[is_selected]
