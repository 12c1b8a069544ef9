"""Transcription with any Hugging Face speech model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pifa.audio.files import Clip, Samples
from pifa.errors import ItemError, PifaError, require_extra
from pifa.fingerprint import PathState
from pifa.result_cache import create_batch_function

WINDOW_SECONDS = 30
_MIN_CLIP_SECONDS = 0.1


def load_pipeline(model: str) -> Any:
    """Return the speech recognition pipeline for `model`, a name or directory, on the GPU if there is one."""
    with require_extra("asr"):
        import torch
        import transformers
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    if torch.cuda.is_available():
        device = "cuda"
    elif torch.backends.mps.is_available():
        device = "mps"
    else:
        device = "cpu"
    try:
        return transformers.pipeline("automatic-speech-recognition", model, device=device, dtype=torch.float32)
    except (OSError, ValueError, KeyError) as error:
        raise PifaError(
            f"{model}: cannot be loaded as a speech model ({str(error).splitlines()[0]}). Check its name or directory."
        ) from error


@lru_cache(maxsize=1)
def _load_cached_pipeline(model: str, language: str | None, model_signature: str) -> Any:
    """Return the pipeline of `model`, configured for `language`. `model_signature` only invalidates the cache."""
    pipeline = load_pipeline(model)
    if language and getattr(pipeline.model.config, "adapter_attn_dim", None):  # MMS has an adapter for each language
        try:
            pipeline.tokenizer.set_target_lang(language)
            pipeline.model.load_adapter(language)
        except (ValueError, OSError) as error:
            raise PifaError(
                f"--language: {model} has no adapter for {language!r}. Use a code such as eng or fra."
            ) from error
    elif language not in (None, "en") and not is_multilingual(pipeline):
        raise PifaError(f"--language: {model} does not support language selection ({language!r}). Omit the option.")
    return pipeline


def is_multilingual(pipeline: Any) -> bool:
    return bool(getattr(getattr(pipeline.model, "generation_config", None), "is_multilingual", False))


@dataclass(frozen=True)
class HuggingFaceTranscriber:
    model: str
    language: str | None = None

    @property
    def identity(self) -> object:
        return self.model, self.language, PathState(Path(self.model))

    def __call__(self, clips: Sequence[Clip]) -> list[str | ItemError]:
        pipeline = _load_cached_pipeline(self.model, self.language, repr(self.identity))
        sampling_rate = pipeline.feature_extractor.sampling_rate

        def read_samples(clip: Clip) -> Samples:
            samples = clip.read(sampling_rate)[0]
            if len(samples) < _MIN_CLIP_SECONDS * sampling_rate:
                raise ItemError(f"{clip.name}: is shorter than {_MIN_CLIP_SECONDS} s")
            return samples

        read_results = create_batch_function(read_samples)(clips)
        waveforms = {index: samples for index, samples in enumerate(read_results) if not isinstance(samples, ItemError)}
        results = [result if isinstance(result, ItemError) else "" for result in read_results]
        decoding_options = self._get_decoding_options(pipeline)
        for indices, call_options in _plan_pipeline_calls(pipeline, waveforms):
            try:
                outputs = pipeline([waveforms[index] for index in indices], **decoding_options, **call_options)
            except ValueError as error:
                raise PifaError(f"{self.model}: {str(error).splitlines()[0][:300]}") from error
            for index, output in zip(indices, outputs):
                results[index] = output["text"].strip()
        return results

    def _get_decoding_options(self, pipeline: Any) -> dict[str, Any]:
        if not pipeline.type.startswith("seq2seq"):
            return {}
        language_options = {"language": self.language, "task": "transcribe"} if is_multilingual(pipeline) else {}
        # Greedy decoding, as in the Open ASR Leaderboard; the pipeline's default is five beams.
        return {"generate_kwargs": {"num_beams": 1} | language_options}


def _plan_pipeline_calls(pipeline: Any, waveforms: dict[int, Samples]) -> list[tuple[list[int], dict[str, Any]]]:
    """Return the indices and options of each call: one for all `waveforms` within a window, one for each longer one."""
    window_length = WINDOW_SECONDS * pipeline.feature_extractor.sampling_rate
    is_whisper = pipeline.type == "seq2seq_whisper"
    calls: list[tuple[list[int], dict[str, Any]]] = []
    if short_indices := [index for index, samples in waveforms.items() if len(samples) <= window_length]:
        # Only Whisper has a fixed input length. Any other model would decode the padding of a batch.
        calls.append((short_indices, {"batch_size": len(short_indices) if is_whisper else 1}))
    # Whisper advances through long audio by its timestamps. Chunks can be merged only if each output has a known time.
    long_form_options: dict[str, Any] = {}
    if is_whisper:
        long_form_options["return_timestamps"] = True
    elif pipeline.type.startswith("ctc") and hasattr(pipeline.model.config, "inputs_to_logits_ratio"):
        long_form_options["chunk_length_s"] = WINDOW_SECONDS
    calls += [([index], long_form_options) for index, samples in waveforms.items() if len(samples) > window_length]
    return calls
