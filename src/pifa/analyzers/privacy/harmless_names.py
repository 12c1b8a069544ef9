"""The fixed list of names that cannot identify a person, a customer or a file."""

import re

from pifa.io.tables.columns import COMMON_FACTORS, MEASUREMENT_COLUMNS

_PHRASES = (
    *COMMON_FACTORS,
    *MEASUREMENT_COLUMNS,
    # Columns and levels that pifa writes.
    "dataset condition length position overlap word frequency class place once times letters name number filler",
    "first middle last alone missing error system clustered classic orthogonal array p56",
    "char mixed mark case given",
    # Other common factors.
    "pitch channel codec room environment domain style dialect region microphone distance type kind band",
    # Generic values.
    "yes no true false none other unknown low medium high slow usual normal fast short long near far",
    "train dev valid validation test eval clean noisy read spontaneous native non foreign",
    "female male woman man nonbinary child adult senior young teens twenties thirties forties fourties fifties",
    "sixties seventies eighties nineties north south east west",
    # Acoustic conditions and devices.
    "quiet loud db white pink babble bus cafe car street pedestrian office kitchen music indoor outdoor",
    "phone telephone mobile landline headset laptop tablet narrowband wideband",
    # Accents and languages.
    "us uk american british english england scottish scotland irish ireland welsh wales australian australia",
    "canadian canada indian african caribbean spanish french german italian portuguese dutch russian arabic hindi",
    "chinese mandarin cantonese japanese korean en es fr de it pt nl ru ar hi zh ja ko",
    # Recognisers.
    "old new baseline candidate before after model hyp hypothesis hypotheses output results scores asr vendor",
    "whisper wav2vec wav2vec2 conformer zipformer parakeet canary nemo kaldi espnet vosk pocketsphinx",
    "moonshine deepspeech google amazon azure microsoft deepgram assemblyai speechmatics rev hmm",
    "tiny base small large turbo distil v",
    # The entity classes of OntoNotes and Earnings-21.
    "person norp fac org gpe loc product event work of art law date time percent money quantity ordinal cardinal",
    "year abbreviation alphanumeric contraction range website",
)
_WORDS = frozenset(word for phrase in _PHRASES for word in re.split(r"[ _]", phrase))
# Allowlisted words that are also given names or surnames.
_PERSONAL_NAME = re.compile(
    "[a-z]|mark|art|rev|young|white|pink|north|south|east|west|long|short|small|low|law|child|man|street|case|kitchen|"
    "english|french|german|welsh|irish|ireland|england|dutch"
)
_MAX_DIGIT_COUNT = 4


def is_harmless(name: str) -> bool:
    """Return whether `name` consists of allowlisted words, at most one separate letter, and a few digits.

    >>> [is_harmless(name) for name in ("whisper-large-v3", "vendor_a", "(missing)", "5")]
    [True, True, True, True]
    >>> [is_harmless(name) for name in ("Annika's phone", "s01", "4320211", "Mark_Young", "j.white")]
    [False, False, False, False, False]
    """
    if not name.isascii() or sum(map(str.isdigit, name)) > _MAX_DIGIT_COUNT:
        return False
    tokens = re.findall("[a-z0-9]+", name.lower())
    if len(tokens) > 1 and all(map(_PERSONAL_NAME.fullmatch, tokens)):
        return False
    unlisted_tokens = [token for token in tokens if not _is_allowlisted(token)]
    return len("".join(unlisted_tokens)) <= 1


def _is_allowlisted(token: str) -> bool:
    return token in _WORDS or token.isdigit() or token.strip("0123456789") in _WORDS
