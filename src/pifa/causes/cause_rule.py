"""The definition of a cause."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from pifa.causes.error_batch import ErrorPredicate
from pifa.causes.vocabulary import Script, TokenUnit, Vocabulary


@dataclass(frozen=True)
class CauseRule:
    """A cause of errors. Each error gets the cause with the highest `priority` whose `predicate` is true of it.

    Attributes:
        name: The value in the `cause` columns and for `--cause`. It must equal the name of the entry point.
        label: A plural noun phrase for findings, such as "fillers and repeats".
        predicate: A function from an `ErrorBatch` to one Boolean for each error.
        priority: The built-in causes have 70 (`invented`), 60 (`dropped`), 50 (`writing`), 40 (`disfluency`),
            30 (`number`) and 20 (`name`), so the default takes only errors that would be `other`.
            Equal priorities go by `name`.
        scripts: The scripts where the rule holds: `spaced`, `unspaced` or both.
        units: The units where the rule holds: `word`, `letter` or both.
        languages: The base codes, such as `en`, of the languages where the rule holds. None means all.
        is_convention: Whether the errors are a matter of transcription convention, which lenient scoring forgives.

    >>> plurals = CauseRule("plural", "plural endings", lambda errors: errors.ref_token + "s" == errors.hyp_token)
    >>> plurals.describe_unmet_requirement(Vocabulary(unit="letter"))
    'whole words'
    """

    name: str
    label: str
    predicate: ErrorPredicate
    _: KW_ONLY
    priority: int = 10
    scripts: Sequence[Script] = ("spaced", "unspaced")
    units: Sequence[TokenUnit] = ("word",)
    languages: Sequence[str] | None = None
    is_convention: bool = False

    def describe_unmet_requirement(self, vocabulary: Vocabulary) -> str | None:
        """Return the requirement of this rule that the corpus of `vocabulary` does not meet, or None."""
        if vocabulary.unit not in self.units:
            return "whole words" if vocabulary.unit == "letter" else "--unit char"
        if vocabulary.script not in self.scripts:
            return f"a script {'with' if vocabulary.script == 'unspaced' else 'without'} spaces between words"
        if self.languages is not None and set(self.languages).isdisjoint(vocabulary.languages):
            return f"text in {' or '.join(sorted(self.languages))}"
        return None
