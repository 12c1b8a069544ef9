"""The built-in recogniser: whole-word GMM-HMMs on MFCCs, for small vocabularies, trained from transcripts alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import kaldi_native_fbank as kaldi
import numpy as np
import polars as pl

from pifa.audio.files import SPEECH_SAMPLING_RATE, Clip
from pifa.errors import PifaError
from pifa.recognizers.gmm import GaussianMixtures
from pifa.recognizers.viterbi import Viterbi
from pifa.scoring.scorer import Scorer
from pifa.scoring.spec import ScoringSpec
from pifa.stats import Floats, Ints

MAX_VOCABULARY_SIZE = 300
_SILENCE_ID = -1
_SILENCE_STATE_COUNT = 3
_ITERATIONS_PER_SPLIT = 3
_WORD_INSERTION_PENALTY = -40.0


def compute_features(path: str) -> Floats:
    """Return 13 mean-normalised MFCCs, with deltas and delta-deltas, for every 10 ms of the audio at `path`."""
    options = kaldi.MfccOptions()
    options.frame_opts.dither = 0
    options.use_energy = False
    samples = Clip(path).read(SPEECH_SAMPLING_RATE)[0] * 32768
    samples = np.pad(samples, (0, max(0, SPEECH_SAMPLING_RATE // 10 - len(samples))))
    mfcc = kaldi.OnlineMfcc(options)
    # Digital silence requires dither, and Kaldi's is not seeded.
    mfcc.accept_waveform(
        SPEECH_SAMPLING_RATE, samples + np.random.default_rng(0).standard_normal(len(samples), np.float32)
    )
    mfcc.input_finished()
    cepstra = np.array([mfcc.get_frame(index) for index in range(mfcc.num_frames_ready)], float)
    cepstra -= cepstra.mean(axis=0)
    deltas = _compute_deltas(cepstra)
    return np.hstack([cepstra, deltas, _compute_deltas(deltas)])


def _compute_deltas(features: Floats) -> Floats:
    padded = np.pad(features, ((2, 2), (0, 0)), "edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


class DecodingGraph:
    """A graph in which each unit (a word or a silence) is a left-to-right chain of HMM states.

    Args:
        units: Word ids, or `_SILENCE_ID`.
        links: Pairs of indices into `units`. Each connects the last state of one unit to the first state of another.
        initial_units: The indices of the units in which a path can start.
        final_units: The indices of the units in which a path can end.
        states_per_word: The length of a word's chain.
    """

    def __init__(
        self,
        units: Sequence[int],
        links: Sequence[tuple[int, int]],
        initial_units: Sequence[int],
        final_units: Sequence[int],
        states_per_word: int,
    ) -> None:
        chains = [_get_state_ids(unit, states_per_word) for unit in units]
        end_nodes = np.cumsum([len(chain) for chain in chains]) - 1
        start_nodes = np.append(0, end_nodes[:-1] + 1)
        self._states, self._state_index_by_node = np.unique(np.concatenate(chains), return_inverse=True)
        self._word_by_node = {node: unit for node, unit in zip(start_nodes.tolist(), units) if unit != _SILENCE_ID}
        nodes = range(len(self._state_index_by_node))
        arcs = [(node, node) for node in nodes] + [(node - 1, node) for node in sorted(set(nodes) - set(start_nodes))]
        # Pauses have no fixed structure, so a silence chain loops back to its first state.
        arcs += [(end, start) for start, end, unit in zip(start_nodes, end_nodes, units) if unit == _SILENCE_ID]
        entry_weights = [0.0 if unit == _SILENCE_ID else _WORD_INSERTION_PENALTY for unit in units]
        arc_weights = np.array([0.0] * len(arcs) + [entry_weights[target] for _, target in links])
        arcs += [(end_nodes[source], start_nodes[target]) for source, target in links]
        initial_weights, final_weights = np.full((2, len(nodes)), -np.inf)
        initial_weights[start_nodes[list(initial_units)]] = [entry_weights[index] for index in initial_units]
        final_weights[end_nodes[list(final_units)]] = 0
        self._viterbi = Viterbi(np.array(arcs), arc_weights, initial_weights, final_weights)

    @classmethod
    def from_sentence(cls, word_ids: Sequence[int], states_per_word: int) -> DecodingGraph:
        """Return the graph of `word_ids` in order, with optional silence around each word."""
        units = [unit for word_id in word_ids for unit in (_SILENCE_ID, word_id)] + [_SILENCE_ID]
        indices = range(len(units))
        return cls(units, [*pairwise(indices), *pairwise(indices[1::2])], indices[:2], indices[-2:], states_per_word)

    @classmethod
    def from_vocabulary(cls, vocabulary_size: int, is_connected: bool, states_per_word: int) -> DecodingGraph:
        """Return the graph of any one word, or any word sequence if `is_connected`, between optional silences."""
        word_ids = range(vocabulary_size)
        leading_silence = vocabulary_size
        trailing_silence = vocabulary_size + 1
        links = [*product([leading_silence], word_ids), *product(word_ids, [trailing_silence])]
        if is_connected:
            links += product([*word_ids, trailing_silence], word_ids)
        units = [*word_ids, _SILENCE_ID, _SILENCE_ID]
        return cls(units, links, [leading_silence, *word_ids], [trailing_silence, *word_ids], states_per_word)

    def _find_best_path(self, mixtures: GaussianMixtures, frames: Floats) -> Ints:
        log_likelihoods = mixtures.compute_log_likelihoods(frames, self._states)
        return self._viterbi.find_best_path(log_likelihoods[:, self._state_index_by_node])

    def align_frames(self, mixtures: GaussianMixtures, frames: Floats) -> Ints:
        """Return the state of each of `frames`, or an empty array if there are too few frames for any path."""
        return np.asarray(self._states[self._state_index_by_node[self._find_best_path(mixtures, frames)]])

    def decode_words(self, mixtures: GaussianMixtures, frames: Floats) -> list[int]:
        path = self._find_best_path(mixtures, frames)
        entered_nodes = path[np.diff(path, prepend=-1) != 0].tolist()
        return [self._word_by_node[node] for node in entered_nodes if node in self._word_by_node]


def _get_state_ids(unit: int, states_per_word: int) -> Ints:
    if unit == _SILENCE_ID:
        return np.arange(_SILENCE_STATE_COUNT)
    return _SILENCE_STATE_COUNT + unit * states_per_word + np.arange(states_per_word)


def _initialize_alignment(frames: Floats, word_ids: Sequence[int], states_per_word: int) -> Ints:
    """Assign low-energy leading and trailing frames to silence, and the others uniformly to the words' states."""
    states = np.arange(len(frames)) % _SILENCE_STATE_COUNT
    energy = np.convolve(frames[:, 0], np.ones(5), "same")
    active_frames = np.flatnonzero(energy >= np.quantile(energy, [0.1, 0.95]) @ [0.6, 0.4])
    if word_ids:
        chain = np.concatenate([_get_state_ids(word_id, states_per_word) for word_id in word_ids])
        start, end = active_frames[0], active_frames[-1] + 1
        states[start:end] = chain[np.arange(end - start) * len(chain) // (end - start)]
    return states


@dataclass(frozen=True)
class HmmRecognizer:
    """The plan's `hmm` recogniser, with `states` states per word and `gaussians` components per state."""

    states: int
    gaussians: int

    @property
    def identities(self) -> tuple[object, object]:
        return ("hmm", 1, self.states, self.gaussians), 1

    def check(self, references: pl.Series) -> None:
        vocabulary_size = len({word for words in _tokenize_references(references) for word in words})
        if not 0 < vocabulary_size <= MAX_VOCABULARY_SIZE:
            raise PifaError(
                f"The hmm recogniser requires a vocabulary of 1 to {MAX_VOCABULARY_SIZE} words, and the training data "
                f'has {vocabulary_size:,}. Use recognizer = "transformers" or "command".'
            )

    def train(self, manifest: pl.DataFrame, model: Path, seed: int, log: Path) -> None:
        sentences = _tokenize_references(manifest["ref"])
        vocabulary = sorted({word for words in sentences for word in words})
        id_sequences = [list(map(vocabulary.index, words)) for words in sentences]
        features = [compute_features(path) for path in manifest["audio"]]
        scale = np.vstack(features).std(axis=0) + 1e-9
        features = [frames / scale for frames in features]
        graphs = [DecodingGraph.from_sentence(word_ids, self.states) for word_ids in id_sequences]
        alignments = [
            _initialize_alignment(frames, word_ids, self.states) for frames, word_ids in zip(features, id_sequences)
        ]
        mixtures = GaussianMixtures.create_flat_start(_SILENCE_STATE_COUNT + len(vocabulary) * self.states, len(scale))
        rng = np.random.default_rng(seed)
        for iteration in range(_ITERATIONS_PER_SPLIT * (self.gaussians + 1)):
            if iteration > 0:
                alignments = [graph.align_frames(mixtures, frames) for graph, frames in zip(graphs, features)]
            if iteration > _ITERATIONS_PER_SPLIT and iteration % _ITERATIONS_PER_SPLIT == 0:
                mixtures = mixtures.split_components(rng)
            aligned_features = [frames for frames, alignment in zip(features, alignments) if len(alignment)]
            if len(aligned_features) < len(features) / 2:
                raise PifaError(f"Most clips are too short for {self.states} states per word. Reduce hmm.states.")
            mixtures = mixtures.reestimate_parameters(np.vstack(aligned_features), np.concatenate(alignments))
        with log.open("a") as log_file:
            log_file.write(f"Trained {len(vocabulary)} words on {len(aligned_features)} of {len(features)} clips.\n")
        is_connected = max(map(len, id_sequences)) > 1
        np.savez(model / "hmm.npz", words=vocabulary, scale=scale, connected=is_connected, **vars(mixtures))

    def decode(self, manifest: pl.DataFrame, model: Path, log: Path) -> list[str | None]:
        with np.load(model / "hmm.npz") as arrays:
            mixtures = GaussianMixtures(arrays["log_weights"], arrays["means"], arrays["variances"])
            vocabulary = arrays["words"]
            scale = arrays["scale"]
            graph = DecodingGraph.from_vocabulary(len(vocabulary), bool(arrays["connected"]), self.states)
        id_sequences = [graph.decode_words(mixtures, compute_features(path) / scale) for path in manifest["audio"]]
        return [" ".join(vocabulary[word_ids]) for word_ids in id_sequences]


def _tokenize_references(references: pl.Series) -> list[list[str]]:
    return Scorer(ScoringSpec(("basic",), "mixed")).tokenize_texts(references).to_list()
