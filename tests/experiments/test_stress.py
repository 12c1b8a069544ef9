"""The search for the severity at which a recogniser's error rate exceeds the threshold."""

from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import pifa
from tests.helpers import generate_tone, save_audio


def transcribe_tone(path):
    """Mock a recogniser whose WER is 10%, or 50% when the tone's SNR is below 13.5 dB."""
    samples = soundfile.read(path)[0]
    spectrum = np.abs(np.fft.rfft(samples)) ** 2
    if not spectrum.any():
        return ""
    tone_power = spectrum[np.abs(np.arange(len(spectrum)) - spectrum.argmax()) < 20].sum()
    error_count = 5 if tone_power < 10**1.35 * (spectrum.sum() - tone_power) else 1
    return " ".join(["x"] * error_count + list("abcdefghij")[error_count:])


def write_tone_dataset():
    paths = [save_audio(f"t/{index}.wav", generate_tone(400 + 10 * index, 1.5)) for index in range(8)]
    return pl.DataFrame({"audio": list(map(str, paths)), "speaker": range(8), "ref": " ".join("abcdefghij")})


def test_stress_finds_known_threshold_and_reuses_cached_results():
    call_log_path = Path("calls")

    def transcribe_and_log(path):
        with call_log_path.open("a") as call_log:
            call_log.write(".")
        return transcribe_tone(path)

    data = write_tone_dataset()
    options = {"model": transcribe_and_log, "impair": ["noise", "gain=-10,-20"], "out": "s"}
    assert "would decode" in pifa.stress(data, dry_run=True, **options).findings[0]
    assert not Path("s").exists()
    result = pifa.stress(data, report="s.html", **options)
    assert result.limits.select("impairment", "breaks_at", "low", "high").rows() == [
        ("noise", 12, 12, 15),
        ("gain", None, None, None),
    ]
    assert result.limits["tried"][0] <= 7
    assert "double at an SNR of 12 dB" in result.findings[0]
    decode_count = len(call_log_path.read_text())
    assert pifa.stress(data, **options).limits.equals(result.limits)
    assert len(call_log_path.read_text()) == decode_count


def test_combined_impairments_report_their_interaction():
    result = pifa.stress(
        write_tone_dataset(), model=transcribe_tone, impair=["noise=15,9", "talker=15,9"], together=True, out="s"
    )
    assert result.interactions["extra"][0] > 0.1


def test_tempo_is_searched_in_both_directions_and_missing_clips_are_reported():
    def transcribe_if_long(path):
        return "a b c d e f g h i x" if soundfile.info(path).duration > 1.4 else ""

    data = write_tone_dataset().vstack(pl.DataFrame({"audio": "gone.wav", "speaker": [9], "ref": "a"}))
    result = pifa.stress(data, model=transcribe_if_long, impair="tempo=0.5,0.8,1.25,1.5", out="s")
    assert result.limits.select("breaks_at", "low", "high").rows() == [(None, None, None), (1.25, None, 1.25)]
    assert any("gone.wav" in warning for warning in result.warnings)


def test_results_read_back_without_options():
    result = pifa.stress(write_tone_dataset(), model=[transcribe_tone, lambda _: "a b"], impair="noise=30,0", out="s")
    stored_table = pl.read_csv("s/results.csv")
    for path in ("s", "s/results.csv"):
        assert pifa.score(path).utterances["errors"].to_list() == stored_table["errors"].to_list()
        assert pifa.compare(path).pairs.height == 1
    levels = pifa.analyze("s").levels.filter(system="transcribe_tone", level="white 0dB")
    assert levels["raw"].item() == result.conditions.filter(system="transcribe_tone", severity="0")["rate"].item()


def test_codec_threshold_is_a_bit_rate():
    data = write_tone_dataset()
    clean_signals = [soundfile.read(path)[0] for path in data["audio"]]

    def transcribe_if_clean(path):
        samples, _ = soundfile.read(path)
        is_clean = any(len(samples) == len(signal) and abs(samples - signal).max() < 1e-3 for signal in clean_signals)
        return " ".join("abcdefghij") if is_clean else ""

    result = pifa.stress(data, model=transcribe_if_clean, impair="codec=opus:24,opus:6", out="s")
    assert result.limits.select("breaks_at", "low", "high").rows() == [(24, 24, None)]
