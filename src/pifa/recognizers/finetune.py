"""Fine-tuning of a Whisper or CTC model from Hugging Face."""

from dataclasses import dataclass
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pifa.audio.files import Clip
from pifa.errors import ItemError, PifaError, format_install_hint
from pifa.fingerprint import PathState
from pifa.recognizers.huggingface import WINDOW_SECONDS, HuggingFaceTranscriber, is_multilingual, load_pipeline

_IGNORED_LABEL = -100


@dataclass(frozen=True)
class TransformersRecognizer:
    """The plan's `transformers` recogniser. The class and field names enter cache keys through `repr`."""

    model: str
    steps: int
    batch_size: int
    learning_rate: float
    freeze_encoder: bool
    language: str

    @property
    def identities(self) -> tuple[object, object]:
        return ("transformers", 1, self, PathState(Path(self.model))), 1

    def check(self, references: pl.Series) -> None:
        if not find_spec("torch") or not find_spec("transformers"):
            raise PifaError(f"The transformers recogniser is not installed. {format_install_hint('asr')}")
        if (pipeline := load_pipeline(self.model)).type not in ("ctc", "ctc_with_lm", "seq2seq_whisper"):
            raise PifaError(f"{self.model}: only Whisper and CTC models can be fine-tuned.")
        longest_texts = references.fill_null("").to_frame("ref").top_k(50, by=pl.col("ref").str.len_bytes())["ref"]
        token_count = max(map(len, self._encode_labels(pipeline, longest_texts.to_list())))
        max_token_count = getattr(pipeline.model.config, "max_target_positions", None)
        if max_token_count and token_count > max_token_count:
            raise PifaError(
                f"{self.model} trains on up to {max_token_count} tokens, and a transcript has {token_count}. "
                "Split that clip."
            )

    def train(self, manifest: pl.DataFrame, model: Path, seed: int, log: Path) -> None:
        import torch
        import transformers

        pipeline = load_pipeline(self.model)
        transformers.set_seed(seed)
        network = pipeline.model
        is_whisper = pipeline.type == "seq2seq_whisper"
        if is_whisper and (manifest["duration"] > WINDOW_SECONDS).any():
            raise PifaError(f"Whisper trains on clips of up to {WINDOW_SECONDS} s. Split or exclude longer clips.")
        # SpecAugment would be a second augmentation, confounded with the one that the experiment measures.
        network.config.apply_spec_augment = False
        if self.freeze_encoder:
            (network.get_encoder() if is_whisper else network.base_model).requires_grad_(False)
        trainable_parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trainable_parameters, self.learning_rate)
        scheduler = transformers.get_linear_schedule_with_warmup(optimizer, self.steps // 10, self.steps)  # type: ignore[no-untyped-call]
        rng = np.random.default_rng(seed)
        example_count = self.steps * self.batch_size
        epoch_count = example_count // manifest.height + 1
        row_order = np.concatenate([rng.permutation(manifest.height) for _ in range(epoch_count)])
        network.train()
        with log.open("a", buffering=1) as log_file:
            for step, row_indices in enumerate(row_order[:example_count].reshape(self.steps, -1), 1):
                loss = network(**self._build_batch(pipeline, manifest[row_indices]).to(network.device)).loss
                if not loss.isfinite():
                    raise PifaError(
                        f"The loss is {loss.item()} at step {step}. Lower learning_rate, or check the transcripts."
                    )
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
                print(f"step {step}: loss {loss.item():.4f}", file=log_file)
        for component in (network, pipeline.tokenizer, pipeline.feature_extractor):
            component.save_pretrained(model)

    def _build_batch(self, pipeline: Any, rows: pl.DataFrame) -> Any:
        import torch

        sampling_rate = pipeline.feature_extractor.sampling_rate
        padding = "max_length" if pipeline.type == "seq2seq_whisper" else "longest"
        waveforms = [Clip(path).read(sampling_rate)[0] for path in rows["audio"]]
        batch = pipeline.feature_extractor(waveforms, sampling_rate=sampling_rate, padding=padding, return_tensors="pt")
        label_ids = self._encode_labels(pipeline, rows["ref"].fill_null("").to_list())
        labels = [torch.tensor(token_ids, dtype=torch.long) for token_ids in label_ids]
        batch["labels"] = torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=_IGNORED_LABEL)
        return batch

    def _encode_labels(self, pipeline: Any, texts: list[str]) -> list[list[int]]:
        tokenizer = pipeline.tokenizer
        if pipeline.type == "seq2seq_whisper":
            if is_multilingual(pipeline):
                tokenizer.set_prefix_tokens(language=self.language, task="transcribe")
            # The model prepends the start token itself, and Whisper's transcripts start with a space.
            return [token_ids[1:] for token_ids in tokenizer([f" {text}" for text in texts]).input_ids]
        is_uppercase = "A" in tokenizer.get_vocab() and "a" not in tokenizer.get_vocab()
        sequences = tokenizer([text.upper() if is_uppercase else text.lower() for text in texts]).input_ids
        labels = [[token_id for token_id in sequence if token_id != tokenizer.unk_token_id] for sequence in sequences]
        if sum(map(len, labels)) < sum(map(len, sequences)) / 2:
            raise PifaError(
                f"{self.model}: its vocabulary lacks most characters of the transcripts. Choose another model."
            )
        return labels

    def decode(self, manifest: pl.DataFrame, model: Path, log: Path) -> list[str | None]:
        language = self.language if is_multilingual(load_pipeline(str(model))) else None
        transcriber = HuggingFaceTranscriber(str(model), language)
        batches = batched(map(Clip, manifest["audio"]), self.batch_size)
        results = [result for clips in batches for result in transcriber(clips)]
        return [None if isinstance(result, ItemError) else result for result in results]
