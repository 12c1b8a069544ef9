"""Voice activity detection (VAD) with the Silero model."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pifa.audio.files import Samples
from pifa.audio.level import compute_mean_power
from pifa.errors import require_extra
from pifa.stats import Mask

FRAME_LENGTH = 512  # samples at 16 kHz
_CONTEXT_LENGTH = 64
_FRAMES_PER_BATCH = 1024
_SPEECH_PROBABILITY_THRESHOLD = 0.6
_TARGET_RMS = 0.06


def is_installed() -> bool:
    return bool(find_spec("silero_vad") and find_spec("onnxruntime"))


@cache
def load_vad_model() -> Any:
    """Return the model's ONNX inference session."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with require_extra("audio"):
        import onnxruntime

        # Locate the model file without importing silero_vad, which would import torch.
        if not (module_spec := find_spec("silero_vad")):
            raise ImportError("No module named 'silero_vad'")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model_path = Path(str(module_spec.origin)).with_name("data") / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])


def detect_speech_frames(samples: Samples) -> Mask:
    """Return whether each complete frame of the 16 kHz `samples` contains speech."""
    if len(samples) < FRAME_LENGTH or not (rms := np.sqrt(compute_mean_power(samples))):
        return np.zeros(len(samples) // FRAME_LENGTH, bool)
    padded = np.pad(samples * np.float32(_TARGET_RMS / rms), (_CONTEXT_LENGTH, 0))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_LENGTH + FRAME_LENGTH)[::FRAME_LENGTH]
    hidden_state = cell_state = np.zeros((1, 1, 128), np.float32)
    probabilities = []
    for start in range(0, len(frames), _FRAMES_PER_BATCH):
        batch = np.ascontiguousarray(frames[start : start + _FRAMES_PER_BATCH])
        inputs = {"input": batch, "h": hidden_state, "c": cell_state}
        batch_probabilities, hidden_state, cell_state = load_vad_model().run(["speech_probs", "hn", "cn"], inputs)
        probabilities.append(batch_probabilities.ravel())
    is_speech: Mask = np.concatenate(probabilities) > _SPEECH_PROBABILITY_THRESHOLD
    is_speech[:-1] |= is_speech[1:].copy()  # the model detects onsets one frame late
    return is_speech
