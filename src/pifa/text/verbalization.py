"""Number verbalisation: the spoken forms of a written number. The words come from CLDR, via unicode-rbnf and Babel."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING

from pifa.text.languages import Language

if TYPE_CHECKING:
    from babel import Locale
    from unicode_rbnf import RbnfEngine

_SYMBOL = r"[^\w\s.,:'<>=+-]"  # a currency or per cent symbol
_NUMBER_PATTERN = re.compile(rf"(-?)({_SYMBOL}?)(-?)(\d[\d.,']*\d|\d|[.,]\d+)({_SYMBOL}|'?[^\W\d]{{1,4}})?(?: (\w+))?")
_TIME_PATTERN = re.compile(r"([012]?\d):([0-5]\d)")
_MAX_DIGITS = 15
_MAX_ALPHANUMERIC_CHUNKS = 4
_SCALE_ABBREVIATIONS = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
# For the languages in which CLDR has only the symbol.
_PERCENT_PATTERN_OVERRIDES = {"zh": "百分之{0}", "yue": "百分之{0}", "ko": "{0} 퍼센트", "ar": "{0} بالمئة"}
# For the symbols that Babel does not map to these codes.
_EXTRA_CURRENCY_CODES = {"¥": ["CNY"], "₽": ["RUB"], "₺": ["TRY"], "₴": ["UAH"], "฿": ["THB"]}


@dataclass(frozen=True)
class Number:
    """A parsed number. Two written forms denote the same number exactly when their instances are equal."""

    is_negative: bool
    integer: str
    fraction: str
    symbol: str
    suffix: str  # the `th` of `9th`
    scale: str  # the `million` of `$5 million`


class Verbalizer:
    """Parses written numbers and generates their spoken forms in one language."""

    def __init__(self, language: Language) -> None:
        self.language = language

    @cached_property
    def _engine(self) -> RbnfEngine | None:
        from unicode_rbnf import RbnfEngine

        supported_codes = RbnfEngine.get_supported_languages()
        codes = (self.language.code, self.language.base_code, {"nb": "no"}.get(self.language.base_code))
        return next((RbnfEngine.for_language(code) for code in codes if code in supported_codes), None)

    @cached_property
    def _locale(self) -> Locale | None:
        from babel import Locale, localedata

        return Locale.parse(self.language.code) if localedata.exists(self.language.code) else None

    @cached_property
    def decimal_mark(self) -> str | None:
        """None unless `language.is_confident`."""
        return self._locale.number_symbols["latn"]["decimal"] if self._locale and self.language.is_confident else None

    @cached_property
    def has_space_separator(self) -> bool:
        """Whether the thousands separator is a space."""
        return bool(
            self._locale and self.language.is_confident and self._locale.number_symbols["latn"]["group"].isspace()
        )

    @property
    def is_english(self) -> bool:
        return self.language.base_code == "en"

    def parse_number(self, token: str) -> Number | None:
        if not (match := _NUMBER_PATTERN.fullmatch(token)):
            return None
        outer_minus, prefix, inner_minus, digits, suffix, scale = match.groups(default="")
        digits = re.sub(r"'(?=\d{3}(?!\d))", "", digits)  # Swiss thousands separators, but not feet and inches
        if self.is_english and prefix and suffix in _SCALE_ABBREVIATIONS:
            scale = _SCALE_ABBREVIATIONS[suffix]
            suffix = ""
        if "'" in digits or not (components := self._split_decimal(digits)):
            return None
        integer, fraction = components
        if len(integer) + len(fraction) > _MAX_DIGITS:
            return None
        if suffix[-1:].isalpha():
            symbol = prefix
            suffix = suffix.lstrip("'")
        else:
            symbol = prefix + suffix
            suffix = ""
        if symbol and not fraction.strip("0"):
            fraction = ""
        return Number(bool(outer_minus or inner_minus), integer, fraction, symbol, suffix, scale)

    def _split_decimal(self, digits: str) -> tuple[str, str] | None:
        """Return the integer and fraction digits. Only forms such as `1,200` and `1.200` depend on `decimal_mark`."""
        separators = re.findall(r"[.,]", digits)
        if not separators:
            return digits, ""
        first_separator, last_separator = separators[0], separators[-1]
        is_grouped = re.fullmatch(rf"[1-9]\d{{0,2}}(\{first_separator}\d{{2,3}})*\{first_separator}\d{{3}}", digits)
        if is_grouped and len(separators) == 1 and not self.decimal_mark:
            return None
        if is_grouped and (len(separators) > 1 or first_separator != self.decimal_mark):
            return digits.replace(first_separator, ""), ""
        if separators.count(last_separator) > 1:
            return None
        integer, _, fraction = digits.rpartition(last_separator)
        return re.sub(r"[.,]", "", integer) or "0", fraction

    def verbalize_token(self, token: str, may_be_ordinal: bool = False) -> list[str]:
        """Return the spoken forms of `token`, the most common first, or none if CLDR has no rules for the language.

        Args:
            token: A normalised token with a digit, such as `21`, `$1.50`, `10:30` or `mp3`.
            may_be_ordinal: Whether to include the ordinal forms of a token that has only digits.
        """
        if self._engine is None:
            return []
        forms = []
        if time_match := _TIME_PATTERN.fullmatch(token):
            forms = self._verbalize_pair(*time_match.groups())
        elif number := self.parse_number(token):
            forms = self._verbalize_number(number, token.isdigit(), may_be_ordinal)
        return list(dict.fromkeys(forms or self._verbalize_alphanumeric(token)))

    def _spell_out(self, number: int | str, category: str) -> list[str]:
        """Return the `cardinal`, `ordinal` or `year` forms of `number` in every grammatical gender and case."""
        assert self._engine
        forms = []
        for ruleset in self._rulesets[category]:
            with suppress(Exception):  # the library raises various exceptions if `ruleset` does not cover `number`
                forms.append(self._engine.format_number(number, ruleset_names=[ruleset]).text)
        return [form for form in dict.fromkeys(forms) if form and not re.search(r"\d", form)]

    @cached_property
    def _rulesets(self) -> dict[str, list[str]]:
        assert self._engine
        names = [name for name, rules in self._engine.rulesets.items() if not rules.is_private and "spellout" in name]
        names_by_category: dict[str, list[str]] = {"cardinal": [], "ordinal": [], "year": []}
        for name in sorted(names, key=lambda name: (name != "spellout-numbering", len(name))):
            if "days" in name:  # of the lunar calendar
                continue
            category = next((category for category in ("ordinal", "year") if category in name), "cardinal")
            names_by_category[category].append(name)
        return names_by_category

    def _verbalize_number(self, number: Number, has_only_digits: bool, may_be_ordinal: bool) -> list[str]:
        if number.suffix:
            return [] if number.fraction or number.symbol or number.is_negative else self._verbalize_suffixed(number)
        if number.fraction:
            forms = self._verbalize_decimal(number.integer, number.fraction)
        else:
            forms = self._verbalize_integer(number.integer, has_only_digits)
        if has_only_digits and may_be_ordinal:
            forms += self._spell_out(int(number.integer), "ordinal")
        if number.symbol:
            forms = self._add_symbol_words(number, [f"{form} {number.scale}".strip() for form in forms])
        if number.is_negative:
            forms = [f"{minus} {form}" for minus in self._minus_words for form in forms]
        return forms

    def _verbalize_integer(self, digits: str, has_only_digits: bool) -> list[str]:
        has_leading_zero = len(digits) > 1 and digits.startswith("0")
        forms = [] if has_leading_zero else self._spell_out(int(digits), "cardinal")
        if has_only_digits and len(digits) == 4 and not has_leading_zero:
            forms += self._spell_out(
                int(digits), "ordinal" if self.language.base_code in ("ru", "uk", "pl") else "year"
            )
        if len(digits) in (3, 4) and digits[0] == "1":  # add `hundert` for `einhundert`
            prefixes = [*self._spell_out(1, "cardinal"), "ein"]
            forms += [
                form.removeprefix(prefix)
                for form in forms[:3]
                for prefix in prefixes
                if form.startswith(prefix) and self._has_scale_prefix(form.removeprefix(prefix))
            ]
        if has_leading_zero or (has_only_digits and len(digits) > 2):
            forms += self._verbalize_digits(digits)
        if self.is_english:  # add colloquial forms, since CLDR has only the formal one
            forms += [f"a{form[3:]}" for form in forms if re.match(r"one (hundred|thousand|[mb]illion)", form)]
            if digits == "0":
                forms.append("oh")
            if len(digits) in (3, 4) and not has_leading_zero and digits[-3:] != "000":
                forms += self._verbalize_pair(digits[:-2], digits[-2:], double_zero_word="hundred")
        return forms

    def _has_scale_prefix(self, text: str) -> bool:
        """Return whether `text` starts with the word for 100 or 1000."""
        prefix = text.strip()[:5]
        scale_forms = (form for number in (100, 1000) for form in self._spell_out(number, "cardinal"))
        return len(prefix) > 3 and any(prefix in form for form in scale_forms)

    def _verbalize_digits(self, digits: str) -> list[str]:
        form = " ".join(self._digit_words[int(digit)] for digit in digits)
        zero_words = ["zero", "oh"] if self.is_english else self._spell_out(0, "cardinal")
        return list(dict.fromkeys([form, *(form.replace(self._digit_words[0], word) for word in zero_words)]))

    @cached_property
    def _digit_words(self) -> list[str]:
        return [next(iter(self._spell_out(digit, "cardinal")), str(digit)) for digit in range(10)]

    def _verbalize_decimal(self, integer: str, fraction: str) -> list[str]:
        integer_forms = self._spell_out(int(integer), "cardinal")
        if self.is_english and not int(integer):
            integer_forms += ["", "oh"]
        fraction_forms = self._verbalize_digits(fraction)
        if len(fraction) > 1 and fraction[0] != "0":
            fraction_forms += self._spell_out(int(fraction), "cardinal")
        if significant_digits := fraction.rstrip("0"):
            fraction_forms += self._verbalize_digits(significant_digits)
        forms = []
        if significant_digits and not self.is_english:
            forms += self._spell_out(f"{integer}.{fraction}", "cardinal")
        if self._decimal_word:
            forms += [f"{left} {self._decimal_word} {right}" for left, right in product(integer_forms, fraction_forms)]
        if self.is_english and fraction == "5" and int(integer):
            forms += [f"{form} and a half" for form in integer_forms]
        return forms

    def _extract_symbol_word(self, example: str, *digits: int) -> str:
        """Return the spoken form of `example` without the words for its first and last `digits`."""
        form = next(iter(self._spell_out(example, "cardinal")), "")
        first_word, last_word = self._digit_words[digits[0]], self._digit_words[digits[-1]]
        return form.removeprefix(first_word).removesuffix(last_word).strip() if form.endswith(last_word) else ""

    @cached_property
    def _decimal_word(self) -> str:
        return self._extract_symbol_word("7.8", 7, 8)

    @cached_property
    def _minus_words(self) -> list[str]:
        return list(filter(None, [self._extract_symbol_word("-7", 7), "negative" if self.is_english else ""]))

    def _verbalize_suffixed(self, number: Number) -> list[str]:
        """Return the English plurals for `80s`, or else the ordinals that end in the suffix, as for `9th` and `2e`."""
        if self.is_english and number.suffix == "s":
            singular_forms = self._verbalize_integer(number.integer, has_only_digits=True)
            return [re.sub("y$", "ie", form) + "s" for form in singular_forms]
        ordinals = self._spell_out(int(number.integer), "ordinal")
        return [form for form in ordinals if form.endswith(number.suffix)]

    def _add_symbol_words(self, number: Number, amount_forms: list[str]) -> list[str]:
        """Combine `amount_forms` with the words for the per cent or currency symbol of `number`."""
        if number.symbol == "%":
            return [pattern.format(form) for pattern in self._percent_patterns for form in amount_forms]
        currency_names = _list_currency_names(self._locale, number.symbol) if self._locale else []
        forms = [f"{form} {name}" for form in amount_forms for name in currency_names]
        if self.is_english and amount_forms[:1] == ["one"]:
            forms += [f"a {name}" for name in currency_names]
        if len(number.fraction) != 2 or number.scale:
            return forms
        integer_forms = self._verbalize_integer(number.integer, has_only_digits=False)
        if integer_forms[:1] == ["one"]:
            integer_forms.append("a")
        fraction_forms = self._spell_out(int(number.fraction), "cardinal")
        major_amounts = [f"{form} {name}" for form in integer_forms for name in currency_names]
        forms = [f"{amount} {form}" for amount in major_amounts for form in fraction_forms] + forms
        if not self.is_english:
            return forms
        minor_names = ("pence", "p") if number.symbol == "£" else ("cents", "cent")
        minor_amounts = [f"{form} {name}" for form in fraction_forms for name in minor_names]
        if int(number.integer):
            full_forms = [" ".join(words) for words in product(major_amounts, ("and", ""), minor_amounts)]
        else:
            full_forms = minor_amounts
        return full_forms + forms + self._verbalize_pair(number.integer, number.fraction)

    @cached_property
    def _percent_patterns(self) -> list[str]:
        if self.language.base_code in _PERCENT_PATTERN_OVERRIDES:
            return [_PERCENT_PATTERN_OVERRIDES[self.language.base_code]]
        if not self._locale:
            return []
        from babel.units import format_unit

        patterns = []
        for count in _list_plural_examples(self._locale):
            phrase = format_unit(count, "concentr-percent", "long", locale=self._locale)
            patterns.append(re.sub(r"\d(.*\d)?", "{0}", phrase))
        return [pattern for pattern in dict.fromkeys(patterns) if "%" not in pattern and "{0}" in pattern]

    def _verbalize_pair(self, left_digits: str, right_digits: str, double_zero_word: str = "o'clock") -> list[str]:
        """Return the English forms of two consecutive numbers, such as `ten thirty` and `ten oh five`."""
        if not self.is_english:
            return []
        if right_digits == "00":
            right_forms = [double_zero_word]
        elif right_digits[0] == "0":
            right_forms = self._verbalize_digits(right_digits)
        else:
            right_forms = self._spell_out(int(right_digits), "cardinal")
        if right_forms == ["o'clock"]:
            right_forms.append("")
        left_forms = self._spell_out(int(left_digits), "cardinal")
        return [f"{left} {right}" for left in left_forms for right in reversed(right_forms)]

    def _verbalize_alphanumeric(self, token: str) -> list[str]:
        """Verbalise the digits of a token such as `q3` or `mp3`, and keep its letters."""
        chunks = re.findall(r"\d+(?:[.,]\d+)?|[^\W\d]+|.", token)
        if len(chunks) == 1 or len(chunks) > _MAX_ALPHANUMERIC_CHUNKS:
            return []
        if not all(chunk[0].isalnum() for chunk in chunks):
            return []
        chunk_forms = [self.verbalize_token(chunk) if chunk[0].isdigit() else [chunk] for chunk in chunks]
        return [" ".join(words) for words in product(*chunk_forms)]

    def verbalize_cardinals(self, numbers: Iterable[int]) -> list[str]:
        return [form for number in numbers for form in self._spell_out(number, "cardinal")] if self._engine else []


@cache
def get_verbalizer(language: Language) -> Verbalizer:
    return Verbalizer(language)


@cache
def _list_plural_examples(locale: Locale) -> list[float]:
    """Return one number for each of the locale's CLDR plural categories."""
    candidates = (1, 0, *range(2, 101), 1_000_000, 0.5, 1.5)
    examples: dict[str, float] = {}
    for number in candidates:
        examples.setdefault(locale.plural_form(number), number)
    return list(examples.values())


@cache
def _list_currency_names(locale: Locale, symbol: str) -> list[str]:
    """Return the nouns and full names for `symbol`, such as `dollars` and `us dollars` for `$`.

    The noun of a name is its word that occurs most often in the names of other currencies.
    """
    from babel import Locale
    from babel.numbers import get_currency_name

    currency_symbols = [*locale.currency_symbols.items(), *Locale("en").currency_symbols.items()]
    codes = [code for code, candidate in currency_symbols if candidate == symbol]
    if not codes:
        codes = [code for code, candidate in currency_symbols if candidate.endswith(symbol)]
    codes += _EXTRA_CURRENCY_CODES.get(symbol, [])
    counts = (*_list_plural_examples(locale), None)
    names_by_code = {
        code: [name.lower() for count in counts if (name := get_currency_name(code, count, locale)) != code]
        for code in {*locale.currencies, *codes}
    }
    names = [name for code in codes for name in names_by_code[code]]
    other_names = " ".join(name for code in names_by_code.keys() - codes for name in names_by_code[code])

    def rank_as_noun(word: str) -> tuple[int, int]:
        """Rank by frequency in `other_names`. In a tie, as in `japanese yen`, the noun is usually the shorter word."""
        frequency = other_names.count(word) if len(word) > 2 else 0
        length_penalty = len(word) if len(word) > 1 else 100
        return frequency, -length_penalty

    nouns = [max(re.split(r"[\s-]", name), key=rank_as_noun) for name in names]
    if symbol == "¥" and locale.language == "zh":
        nouns += ["元", "块"]
    return list(dict.fromkeys([*sorted(nouns, key=len, reverse=True), *names]))
