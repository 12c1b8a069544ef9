"""Seeded generators of evaluation results, with errors of every cause and with tied counts."""

import random

import polars as pl

SYSTEMS = ("system_k", "system_m", "system_p")
ACCENTS = ("accent_d", "accent_g", "accent_t")
DEVICES = ("device_b", "device_h")
TERMS = ["Lisbon", "white paper", "twenty five"]
_WORDS = (  # noqa: SIM905
    "the a we they should will not send read move the report letter team office meeting to from with after before "
    "lunch morning room table window garden market river station quickly again today and of in is it that"
).split()
# Each phrase of a reference, with the forms in which a system may write it.
_HYPOTHESIS_FORMS = {
    "twenty five": ["25", "twenty five", "twenty nine"],
    "$5": ["five dollars", "$5", "$9"],
    "Lisbon": ["Lisbon", "lisbon", "listen"],
    "Martha": ["Martha", "Marta"],
    "white paper": ["whitepaper", "white paper"],
    "um": ["", "um", "uh"],
    "colour,": ["color", "colour,", "colour"],
}


def _generate_reference(rng):
    phrases = rng.choices(_WORDS, k=rng.randint(6, 12))
    for phrase in rng.sample(list(_HYPOTHESIS_FORMS), 2):
        phrases.insert(rng.randrange(1, len(phrases)), phrase)
    return phrases


def _generate_hypothesis(rng, phrases, error_probability):
    words = []
    for phrase in phrases:
        if phrase in _HYPOTHESIS_FORMS:
            words.append(rng.choice(_HYPOTHESIS_FORMS[phrase]))
        elif rng.random() < error_probability:
            words += rng.choice([[], [rng.choice(_WORDS)], [phrase, rng.choice(_WORDS)]])
        else:
            words.append(phrase)
    truncated_words = words[:-5]
    repeated_words = words + ["thank you"] * 12
    [words] = rng.choices([words, truncated_words, repeated_words, []], weights=[90, 5, 3, 2])
    return " ".join(filter(None, words))


def generate_results(seed, speaker_count=18, utterances_per_speaker=6):
    """Return one row per system and utterance, with `ref`, `hyp`, `speaker`, `accent`, `device` and `snr`."""
    rng = random.Random(seed)
    rows = []
    for index in range(speaker_count * utterances_per_speaker):
        speaker_index = index // utterances_per_speaker
        accent_index = speaker_index % len(ACCENTS)
        phrases = _generate_reference(rng)
        metadata = {
            "id": f"clip_{index:04}",
            "speaker": f"person_{speaker_index:03}",
            "accent": ACCENTS[accent_index],
            "device": DEVICES[index % len(DEVICES)],
            "snr": round(rng.uniform(0, 30), 2),
            "ref": " ".join(phrases) + ".",
        }
        hypotheses = [
            _generate_hypothesis(rng, phrases, (0.04 + 0.03 * system_index) * (1 + 2 * accent_index))
            for system_index in range(len(SYSTEMS))
        ]
        if index % 11 == 5:
            # A suspect reference: two systems agree, and the third has the same error count.
            third_hypothesis = "yellow boats sail past" if index % 2 else "green birds fly south"
            hypotheses = ["yellow boats sail past", "yellow boats sail past", third_hypothesis]
            rng.shuffle(hypotheses)
        elif index % 50 == 7:
            metadata["ref"] = ""
        rows += [metadata | {"system": system, "hyp": hyp} for system, hyp in zip(SYSTEMS, hypotheses)]
    return pl.DataFrame(rows).sort("system", maintain_order=True)


def generate_grid(seed, conditions=("bus", "cafe", "street")):
    """Return error counts for each training condition, test condition and utterance. Matched training is best."""
    rng = random.Random(seed)
    rows = [
        {
            "id": f"clip_{index:04}",
            "speaker": f"person_{index % 8:03}",
            "train": train,
            "test": test,
            "length": 20,
            "errors": rng.binomialvariate(20, 0.1 if train == test else 0.3),
        }
        for train in conditions
        for test in conditions
        for index in range(24)
    ]
    return pl.DataFrame(rows)
