"""Time-scale modification by waveform-similarity overlap-add (WSOLA; Verhelst and Roelands, 1993)."""

import numpy as np

from pifa.audio.files import Samples

REVISION = 1  # in the cache key of audio with a changed tempo: increment it when the output changes
_HOP_SECONDS = 0.015
_SEARCH_SECONDS = 0.008  # in each direction, so the search spans a pitch period down to 63 Hz


def change_tempo(samples: Samples, sampling_rate: int, factor: float) -> Samples:
    """Return `samples` at `factor` times the speed and the same pitch."""
    hop = max(1, round(_HOP_SECONDS * sampling_rate))
    radius = round(_SEARCH_SECONDS * sampling_rate)
    frame_length = 2 * hop
    window = np.hanning(frame_length + 1)[:-1].astype(np.float32)  # periodic: overlapping halves sum to 1
    output_length = max(1, round(len(samples) / factor))
    frame_count = output_length // hop + 2
    # Frame n is centred on output sample n * hop, and within `radius` of input sample n * hop * factor.
    end_padding = round(3 * hop * factor) + frame_length + radius
    padded = np.pad(samples, (hop + radius, end_padding))
    output = np.zeros((frame_count + 1) * hop, np.float32)
    output[:frame_length] = window * padded[radius : radius + frame_length]
    frame_start = radius
    for frame_index in range(1, frame_count):
        continuation = padded[frame_start + hop : frame_start + hop + frame_length]
        search_start = round(frame_index * hop * factor)
        candidates = padded[search_start : search_start + frame_length + 2 * radius]
        frame_start = search_start + _find_best_offset(candidates, continuation)
        frame = padded[frame_start : frame_start + frame_length]
        output[frame_index * hop : frame_index * hop + frame_length] += window * frame
    return output[hop : hop + output_length]


def _find_best_offset(candidates: Samples, target: Samples) -> int:
    """Return the offset in `candidates` with the highest normalised cross-correlation with `target`."""
    cumulative_energy = np.concatenate([[0], np.square(candidates, dtype=float).cumsum()])
    energies = cumulative_energy[len(target) :] - cumulative_energy[: -len(target)]
    similarity = np.correlate(candidates, target) / np.sqrt(energies + 1e-12)
    return int(similarity.argmax()) if similarity.any() else len(similarity) // 2
