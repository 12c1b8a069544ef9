"""Signal impairments, one class for each kind. Other packages can register more as entry points."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
import soundfile

from pifa.audio.files import Clip, Samples, resample_audio
from pifa.audio.level import LevelMethod, compute_mean_power, compute_speech_power, remove_dc_offset
from pifa.audio.tempo import change_tempo
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import FileSignature
from pifa.io.formats.audio import find_audio_files
from pifa.registry import Registry

# Positions in the signal chain, for `Impairment.PLACE`. Noise is added between -1 and 0.
MOUTH = -20
ROOM = -10
MICROPHONE = 10
CHANNEL = 20


@dataclass(frozen=True)
class Scene:
    """The context in which `Impairment.apply` processes one clip. Its names are part of the plug-in interface."""

    rate: int  # the sampling rate, in Hz
    rng: np.random.Generator
    level: LevelMethod = "p56"  # the method that measures the speech level
    talker: Clip | None = None  # a clip of a different speaker


@dataclass(frozen=True)
class Impairment:
    """Base class of impairments. Its names are part of the plug-in interface, and its `repr` enters cache keys.

    Attributes:
        severity: A number within `LIMITS`, or one of `NAMED`.
        PLACE: The position in the signal chain. Impairments are applied in ascending order.
        LIMITS: The minimum and maximum numeric severity.
        LADDER: The default severities for `stress`, from least to most severe.
        PHRASE: The format string that describes a numeric severity.
        UNIT: The unit of a numeric severity.
        NAMED: The valid non-numeric severities.
        NEUTRAL: The severity that leaves the signal unchanged, if values on both sides of it impair the signal.
    """

    severity: float | str

    PLACE: ClassVar[int]
    LIMITS: ClassVar[tuple[float, float]]
    LADDER: ClassVar[tuple[float | str, ...]]
    PHRASE: ClassVar[str]
    UNIT: ClassVar[str] = ""
    NAMED: ClassVar[tuple[str, ...]] = ()
    NEUTRAL: ClassVar[float | None] = None

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(value).strip().lower().replace("\u2212", "-")
        if text in cls.NAMED:
            return cls(text)
        try:
            number = float(text[:-1]) / 100 if text.endswith("%") else float(text.removesuffix(cls.UNIT.lower()))
        except ValueError:
            number = math.nan
        if not cls.LIMITS[0] <= number <= cls.LIMITS[1]:
            valid_range = f"{cls.LIMITS[0]:g} to {cls.LIMITS[1]:g} {cls.UNIT}".strip()
            raise PifaError(f"{cls.__name__.lower()} takes {' or '.join([valid_range, *cls.NAMED])}, not {value!r}.")
        return cls(number)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def label(self) -> str:
        return self.severity if isinstance(self.severity, str) else f"{self.severity:g}"

    @property
    def phrase(self) -> str:
        return f"{self.name} {self.severity}" if isinstance(self.severity, str) else self.PHRASE.format(self.severity)

    @property
    def numeric_severity(self) -> float | None:
        """The position on `severity_scale`, or None for a severity that is only a name."""
        return None if isinstance(self.severity, str) else float(self.severity)

    @property
    def severity_scale(self) -> str | None:
        """A value that is equal for severities that have an order. It is None for plain numbers."""
        return self.severity if isinstance(self.severity, str) else None

    @property
    def amount(self) -> float:
        """`severity`, which must be numeric."""
        assert not isinstance(self.severity, str)
        return self.severity


class Tempo(Impairment):
    """Time-scale modification by the factor `severity`, at constant pitch."""

    PLACE = MOUTH
    LIMITS = (0.5, 2)
    PHRASE = "{:g} times the tempo"
    NEUTRAL = 1
    LADDER = (1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        return change_tempo(samples, scene.rate, self.amount)


class Silence(Impairment):
    PLACE = MOUTH + 1
    LIMITS = (0, 120)
    UNIT = "s"
    PHRASE = "{:g} s of leading silence"
    LADDER = (0.5, 1, 2, 4, 7, 10, 15)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        return np.pad(samples, (round(self.amount * scene.rate), 0))


class Reverb(Impairment):
    """Convolution with a room impulse response, preserving length and power.

    `severity` is the path of measured responses, or the RT60 of a synthetic one: a direct path followed by
    exponentially decaying noise (Polack 1993).
    """

    PLACE = ROOM
    LIMITS = (0.05, 10)
    UNIT = "s"
    PHRASE = "an RT60 of {:g} s"
    LADDER = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.5, 2, 2.5, 3)
    # The RT60 at which reverberant energy equals direct energy. By Sabine's formula, it is proportional to the RT60.
    _EQUAL_ENERGY_RT60 = 0.4

    @classmethod
    def parse(cls, value: object) -> Self:
        if not (path := Path(str(value)).expanduser()).exists():
            return super().parse(value)
        if not (response_paths := _list_response_paths(str(path))):
            raise PifaError(f"{path}: contains no audio file to use as a room impulse response.")
        for response_path in response_paths:
            _load_impulse_response(response_path, FileSignature(response_path).read_state(), 16_000)
        return cls(str(path.absolute()))

    @property
    def label(self) -> str:
        return Path(self.severity).stem if isinstance(self.severity, str) else super().label

    @property
    def phrase(self) -> str:
        return f"the rooms of {self.label}" if isinstance(self.severity, str) else super().phrase

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        from scipy import fft

        if isinstance(self.severity, str):
            response_paths = _list_response_paths(self.severity)
            response_path = response_paths[scene.rng.integers(len(response_paths))]
            response = _load_impulse_response(response_path, FileSignature(response_path).read_state(), scene.rate)
        else:
            length = round(self.amount * scene.rate)
            response = scene.rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
            response *= math.sqrt(self.amount / self._EQUAL_ENERGY_RT60 / (length * compute_mean_power(response)))
            response[0] = 1
        fft_size = fft.next_fast_len(len(samples) + len(response), real=True)
        convolved = fft.irfft(fft.rfft(samples, fft_size) * fft.rfft(response, fft_size), fft_size)[: len(samples)]
        return np.asarray(
            convolved * np.float32(math.sqrt(compute_mean_power(samples) / (compute_mean_power(convolved) or 1)))
        )


def _list_response_paths(path: str) -> list[str]:
    return list(map(str, find_audio_files(Path(path))))


@lru_cache(maxsize=256)
def _load_impulse_response(path: str, file_signature: object, sampling_rate: int) -> Samples:
    """Return the response from 1 ms before its direct path, so that it adds no delay.

    `file_signature` only invalidates the cache.
    """
    response = Clip(path).read(sampling_rate)[0]
    if not response.any():
        raise PifaError(f"{path}: this impulse response is silent. Exclude it.")
    direct_path_index = int(np.argmax(np.abs(response) > 0.5 * np.abs(response).max()))
    return response[max(0, direct_path_index - sampling_rate // 1000) :]


class Talker(Impairment):
    """A competing talker, `severity` dB below the target speech."""

    PLACE = ROOM + 1
    LIMITS = (-20, 60)
    UNIT = "dB"
    PHRASE = "another talker {:g} dB down"
    LADDER = (30, 27, 24, 21, 18, 15, 12, 9, 6, 3, 0)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        assert scene.talker
        interferer = remove_dc_offset(scene.talker.read(scene.rate)[0])
        interferer = np.resize(np.roll(interferer, scene.rng.integers(len(interferer))), len(samples))
        target_power = compute_speech_power(samples, scene.rate, scene.level)
        interferer_power = compute_speech_power(interferer, scene.rate, scene.level)
        if not interferer_power:
            raise ItemError(f"{scene.talker.name}: is silent, so it cannot be the competing talker")
        return samples + interferer * np.float32(math.sqrt(target_power / interferer_power / 10 ** (self.amount / 10)))


class Noise(Impairment):
    """Additive noise at an SNR of `severity`.

    `mix.render_mixture` applies it, because it needs the noise recordings and reports the segment that it used.
    """

    PLACE = 0
    LIMITS = (-80, 80)
    UNIT = "dB"
    PHRASE = "an SNR of {:g} dB"
    LADDER = (33, 30, 27, 24, 21, 18, 15, 12, 9, 6, 3, 0, -3, -6)


class Gain(Impairment):
    PLACE = MICROPHONE
    LIMITS = (-90, 60)
    UNIT = "dB"
    PHRASE = "a gain of {:g} dB"
    NEUTRAL = 0
    LADDER = (-10, -20, -30, -40, -50, -55, -60)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        return np.asarray(np.clip(samples * np.float32(10 ** (self.amount / 20)), -0.999, 0.999))


class Clipping(Impairment):
    PLACE = MICROPHONE + 1
    LIMITS = (0, 0.95)
    PHRASE = "{:.0%} of samples clipped"
    LADDER = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)

    @property
    def name(self) -> str:
        return "clip"

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        threshold = np.float32(np.quantile(np.abs(samples), 1 - self.amount))
        return np.clip(samples, -threshold, threshold)


class Band(Impairment):
    """A low-pass filter with the cut-off `severity`, or for `telephone` a band-pass filter of 300 to 3,400 Hz."""

    PLACE = CHANNEL
    LIMITS = (200, 96_000)
    UNIT = "Hz"
    PHRASE = "a band up to {:g} Hz"
    NAMED = ("telephone",)
    LADDER = (6000, 5000, 4000, 3400, 3000, 2500, 2000, 1500, 1200, 1000, 750)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        from scipy import signal

        low_hz, high_hz = (300, 3400) if self.severity == "telephone" else (0, self.amount)
        if 2 * high_hz >= scene.rate:
            return samples
        tap_count = scene.rate // 40 | 1  # 25 ms, and odd
        taps = signal.firwin(tap_count, [low_hz, high_hz] if low_hz else high_hz, pass_zero=not low_hz, fs=scene.rate)
        return np.asarray(signal.oaconvolve(samples, taps.astype(np.float32), "same"))


class _BitRates(NamedTuple):
    """A codec's bit rates, in kbit/s."""

    minimum: int
    maximum: int
    default: int


class _CodecSettings(NamedTuple):
    codec: str
    kbps: float | None  # None for a codec with a fixed bit rate


class Codec(Impairment):
    """An encode-decode round trip through libsndfile. `severity` is `g711`, `opus:KBPS` or `mp3:KBPS`."""

    PLACE = CHANNEL + 1
    PHRASE = ""
    LADDER = ("opus:32", "opus:24", "opus:16", "opus:12", "opus:9", "opus:6")
    _BIT_RATES: ClassVar = {"opus": _BitRates(6, 256, 16), "mp3": _BitRates(8, 160, 32)}
    _MP3_DELAY_SAMPLES = 1105  # remains in the output if a frame is too small for the tag that declares the delay

    @classmethod
    def parse(cls, value: object) -> Self:
        codec, _, kbps = str(value).strip().lower().replace(".", "").removesuffix("k").partition(":")
        if codec == "g711" and not kbps:
            return cls(codec)
        if bit_rates := cls._BIT_RATES.get(codec):
            kbps = kbps or str(bit_rates.default)
        if not bit_rates or not kbps.isdigit() or not bit_rates.minimum <= int(kbps) <= bit_rates.maximum:
            raise PifaError(f"codec takes g711, opus:6 to opus:256, or mp3:8 to mp3:160 (in kbit/s), not {value!r}.")
        if not (soundfile.check_format("OGG", "OPUS") if codec == "opus" else "MP3" in soundfile.available_formats()):
            raise PifaError(f"This libsndfile has no {codec} encoder. Upgrade the soundfile package.")
        return cls(f"{codec}:{kbps}")

    @property
    def _settings(self) -> _CodecSettings:
        codec, _, kbps = str(self.severity).partition(":")
        return _CodecSettings(codec, float(kbps) if kbps else None)

    @property
    def numeric_severity(self) -> float | None:
        return self._settings.kbps

    @property
    def severity_scale(self) -> str:
        return self._settings.codec

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        if self._settings.codec == "g711":
            codec_sampling_rate = 8000
        elif scene.rate >= 24_000:
            codec_sampling_rate = 24_000
        else:
            codec_sampling_rate = 16_000
        encoder_input = np.clip(resample_audio(samples, scene.rate, codec_sampling_rate), -1, 1)
        buffer = io.BytesIO()
        soundfile.write(buffer, encoder_input, codec_sampling_rate, **self._get_encoder_options())
        decoded = soundfile.read(io.BytesIO(buffer.getvalue()), dtype="float32")[0]
        if len(decoded) > len(encoder_input):
            decoded = decoded[self._MP3_DELAY_SAMPLES :]
        decoded = resample_audio(decoded, codec_sampling_rate, scene.rate)
        return np.pad(decoded[: len(samples)], (0, max(0, len(samples) - len(decoded))))

    def _get_encoder_options(self) -> dict[str, object]:
        codec, kbps = self._settings
        if kbps is None:
            return {"format": "WAV", "subtype": "ULAW"}
        bit_rates = self._BIT_RATES[codec]
        compression_level = min(0.999, (bit_rates.maximum - kbps) / (bit_rates.maximum - bit_rates.minimum))
        if codec == "opus":
            return {"format": "OGG", "subtype": "OPUS", "compression_level": compression_level}
        return {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": compression_level}


class Loss(Impairment):
    """Packet loss: the fraction `severity` of 20 ms packets is zeroed, in bursts of mean length 3 (Gilbert 1960)."""

    PLACE = CHANNEL + 2
    LIMITS = (0, 0.7)
    PHRASE = "{:.0%} of packets lost"
    LADDER = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4)

    def apply(self, samples: Samples, scene: Scene) -> Samples:
        packet_length = max(1, scene.rate // 50)
        packet_count = math.ceil(len(samples) / packet_length)
        # The probabilities of leaving state 0 (received) and state 1 (lost).
        transition_probabilities = [max(self.amount / (1 - self.amount) / 3, 1e-9), 1 / 3]
        initial_state = int(scene.rng.random() < self.amount)
        run_lengths = scene.rng.geometric(np.resize(np.roll(transition_probabilities, initial_state), packet_count))
        is_lost = (np.searchsorted(np.cumsum(run_lengths), np.arange(packet_count), "right") + initial_state) % 2
        return np.where(np.repeat(is_lost, packet_length)[: len(samples)], np.float32(0), samples)


_BUILT_IN_NAMES = ("noise", "talker", "reverb", "band", "codec", "loss", "clip", "gain", "tempo", "silence")
IMPAIRMENTS = Registry[type[Impairment]](
    "pifa.impairments",
    {name: f"{__name__}:{'Clipping' if name == 'clip' else name.title()}" for name in _BUILT_IN_NAMES},
)
