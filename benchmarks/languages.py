"""Accuracy of language identification on short texts. Run: python -m benchmarks.languages [SEED]

The texts are Django's translated messages of 2 to 20 words, in lower case and without punctuation.
"""

import gettext
import random
import re
import sys
from pathlib import Path

import django
import polars as pl

from pifa.text.languages import Languages

LOCALES = (  # noqa: SIM905
    "ar az be bg bn ca cs da de el es et fa fi fr he hi hr hu id it ja kk ko lt ml nl pl pt ro ru sk sl sv sw ta th "
    "tr uk ur vi zh_Hans"
).split()
TRIAL_COUNT = 30


def load_texts():
    texts = {}
    for locale in LOCALES:
        for path in Path(django.__file__).parent.rglob(f"locale/{locale}/LC_MESSAGES/*.mo"):
            with path.open("rb") as file:
                catalog = gettext.GNUTranslations(file)._catalog
            for source, translation in catalog.items():
                is_translated = isinstance(source, str) and source != translation
                if not is_translated or not 2 <= len(source.split()) <= 20:
                    continue
                if re.search(r"[%<>_/={}\d]|[A-Z]{2}", source + translation):
                    continue
                for code, text in (("en", source), (locale[:2], translation)):
                    texts.setdefault(code, set()).add(re.sub(r"[.,:;!?\"()«»„“”]", "", text.lower()))
    return {code: sorted(texts[code]) for code in sorted(texts)}


def classify_rows(rows):
    """Return the outcome of each (language code, text) in `rows`, classified as one file."""
    table = pl.DataFrame(rows, ["expected", "ref"], orient="row")
    outcomes = []
    for language, indices in Languages.from_table(table.lazy()).group_rows_by_language(table).items():
        expected_codes = table["expected"] if indices is None else table["expected"].gather(indices)
        for expected in expected_codes:
            is_correct = language.base_code == expected
            outcomes.append(
                (is_correct, is_correct and language.is_confident, language.is_confident and not is_correct)
            )
    return outcomes


def main():
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    rng = random.Random(seed)
    texts = load_texts()

    def draw_rows(code, row_count):
        return [(code, text) for text in rng.choices(texts[code], k=row_count)]

    designs = {f"{count} rows": lambda code, count=count: draw_rows(code, count) for count in (1, 3, 10, 100)}
    designs["50 rows and 50 in another language"] = lambda code: (
        draw_rows(code, 50) + draw_rows(rng.choice(list(texts)), 50)
    )
    designs["15 rows and 85 in English"] = lambda code: draw_rows(code, 15) + draw_rows("en", 85)
    print(f"{len(texts)} languages. Percent of rows: correct; correct and sure; wrong and sure")
    for name, draw_file in designs.items():
        outcomes = [row for code in texts for _ in range(TRIAL_COUNT) for row in classify_rows(draw_file(code))]
        print(name, *(f"{100 * sum(column) / len(column):.1f}" for column in zip(*outcomes)), sep="\t")


if __name__ == "__main__":
    main()
