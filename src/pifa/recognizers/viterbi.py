"""Viterbi search for the most probable path through a weighted graph."""

from itertools import pairwise

import numpy as np

from pifa.stats import Floats, Ints


class Viterbi:
    """A search over `arcs`, which are (source, target) pairs of nodes. All weights are log probabilities."""

    def __init__(self, arcs: Ints, arc_weights: Floats, initial_weights: Floats, final_weights: Floats) -> None:
        self._initial_weights = initial_weights
        self._final_weights = final_weights
        self._incoming_arcs: list[list[tuple[int, float]]] = [[] for _ in initial_weights]
        for (source, target), weight in zip(arcs.tolist(), arc_weights.tolist()):
            self._incoming_arcs[target].append((source, weight))
        # The incoming arcs as matrices with a column for each node, padded with arcs of weight -inf.
        max_in_degree = max(map(len, self._incoming_arcs))
        padded = np.array(
            [node_arcs + [(0, -np.inf)] * (max_in_degree - len(node_arcs)) for node_arcs in self._incoming_arcs]
        ).T
        self._sources = padded[0].astype(np.intp, order="C")
        self._weights = padded[1].copy()

    def find_best_path(self, log_likelihoods: Floats) -> Ints:
        """Return the node of each frame, or an empty array if there are too few frames to reach a final node.

        Args:
            log_likelihoods: The (frames, nodes) emission scores.
        """
        trellis = log_likelihoods.astype(float)
        trellis[:1] += self._initial_weights
        for previous_scores, current_scores in pairwise(trellis):
            arc_scores = previous_scores.take(self._sources)
            arc_scores += self._weights
            current_scores += np.maximum.reduce(arc_scores)
        if not len(trellis) or (trellis[-1] + self._final_weights).max() == -np.inf:
            return np.zeros(0, np.int64)
        path = [int(np.argmax(trellis[-1] + self._final_weights))]
        for previous_scores in trellis[-2::-1]:
            best_score = -np.inf
            for source, weight in self._incoming_arcs[path[-1]]:
                if (score := previous_scores.item(source) + weight) > best_score:
                    best_score = score
                    best_source = source
            path.append(best_source)
        return np.array(path[::-1])
