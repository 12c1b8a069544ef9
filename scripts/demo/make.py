"""Generate the demo data: the hypotheses of three real recognisers for 36 synthetic voices.

Each voice combines one of three Piper models, one of three pitches, and espeak-ng's phonemes for one of four
accents. Requires espeak-ng, and pifa's asr and audio extras.

Usage: python scripts/demo/make.py WORK_DIRECTORY
"""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from huggingface_hub import hf_hub_download

import pifa

SCRIPT_DIRECTORY = Path(__file__).parent
PIPER_MODELS = [
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
]
PITCH_RATIOS = {"low": 0.92, "usual": 1.0, "high": 1.08}
ESPEAK_VOICES = {"american": "en-us", "english": "en-gb-x-rp", "scottish": "en-gb-scotland", "caribbean": "en-029"}
ASR_MODELS = ["openai/whisper-tiny", "openai/whisper-base", "facebook/wav2vec2-base-960h"]
SENTENCES_PER_VOICE = 12


class PiperSynthesizer:
    def __init__(self, model_name):
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        model_path = hf_hub_download("rhasspy/piper-voices", f"{model_name}.onnx")
        config_path = hf_hub_download("rhasspy/piper-voices", f"{model_name}.onnx.json")
        self.session = onnxruntime.InferenceSession(model_path)
        self.config = json.loads(Path(config_path).read_text())

    def synthesize_speech(self, text, espeak_voice, length_scale):
        """Return the samples and the sampling rate. A larger `length_scale` gives slower speech."""
        phonemes = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", espeak_voice, text], text=True).strip()
        id_map = self.config["phoneme_id_map"]
        ids = [id_map[symbol][0] for phoneme in f"^{phonemes}." if phoneme in id_map for symbol in (phoneme, "_")]
        ids = np.array([[*ids, id_map["$"][0]]])
        inputs = {"input": ids, "input_lengths": [ids.size], "scales": np.float32([0.667, length_scale, 0.8])}
        return self.session.run(None, inputs)[0].ravel(), self.config["audio"]["sample_rate"]


def synthesize_corpus(output_directory, rng):
    """Write the clips to `output_directory`, and return their manifest."""
    sentences = (SCRIPT_DIRECTORY / "sentences.txt").read_text().splitlines()
    voices = product(map(PiperSynthesizer, PIPER_MODELS), PITCH_RATIOS, ESPEAK_VOICES)
    rows = []
    for voice_number, (synthesizer, pitch, accent) in enumerate(voices, 1):
        speaker = f"voice{voice_number:02}"
        for clip_number, text in enumerate(rng.choice(sentences, SENTENCES_PER_VOICE, replace=False).tolist(), 1):
            length_scale = PITCH_RATIOS[pitch] * rng.uniform(0.5, 1.25)
            samples, sampling_rate = synthesizer.synthesize_speech(text, ESPEAK_VOICES[accent], length_scale)
            path = output_directory / f"{speaker}-{clip_number:02}.wav"
            # Scaling the sampling rate in the header shifts the pitch and the formants by the same ratio.
            soundfile.write(path, np.pad(samples, sampling_rate // 3) / 2, round(sampling_rate * PITCH_RATIOS[pitch]))
            rows.append((path.stem, str(path), text, speaker, accent, pitch))
    return pl.DataFrame(rows, schema=["id", "audio", "ref", "speaker", "accent", "pitch"], orient="row")


def main(work_directory):
    clean_directory = work_directory / "clean"
    noisy_directory = work_directory / "noisy"
    manifest_path = work_directory / "clean.csv"
    clean_directory.mkdir(parents=True, exist_ok=True)
    if not manifest_path.exists():
        synthesize_corpus(clean_directory, np.random.default_rng(0)).write_csv(manifest_path)
    pifa.mix(manifest_path, noise="white", snr="uniform(8, 30)", out=noisy_directory)
    table = pifa.measure(noisy_directory, properties="snr,speaking_rate").manifest
    table = table.select("id", "speaker", "accent", "pitch", pl.col("snr", "speaking_rate").round(1), "ref")
    for model in ASR_MODELS:
        system = Path(model).name.removesuffix("-960h")
        result = pifa.transcribe(noisy_directory, model=model, language="en", out=work_directory / f"{system}.csv")
        hypotheses = result.manifest.select("id", pl.col("hyp").alias(f"hyp_{system}"))
        table = table.join(hypotheses, on="id", maintain_order="left")
    table.write_csv(SCRIPT_DIRECTORY.parents[1] / "src/pifa/data/demo.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
