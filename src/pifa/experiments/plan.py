"""The schema and validation of the plan file. The field names are the file's keys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from pifa.analysis.blends import ConditionLayout
from pifa.audio.conditions import CLEAN, Condition, Shares, Snr, parse_shares
from pifa.audio.impairments import IMPAIRMENTS
from pifa.audio.level import LevelMethod
from pifa.errors import PifaError
from pifa.formatting import format_choices
from pifa.io.parsing.nesting import check_toml_nesting
from pifa.io.parsing.text_file import TextFile
from pifa.recognizers import RECOGNIZERS, Recognizer


def _format_levels(raw_levels: object) -> list[str]:
    """Convert a TOML value, or an array of values, to level names."""
    return list(map(str, raw_levels if isinstance(raw_levels, list) else [raw_levels]))


# The accepted levels of each column, or conditions in the syntax of `--where`.
RowFilter = dict[str, Annotated[list[str], BeforeValidator(_format_levels)]] | list[str] | str


class _TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ConditionConfig(_TomlTable):
    """One condition: impairments to apply, a row filter (`where`), or a `blend` of other conditions."""

    noise: str | dict[str, float] | None = None
    snr: float | str | None = None
    tempo: float = 1.0
    impair: dict[str, float | str] = {}
    where: RowFilter | None = None
    blend: str | dict[str, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_impairment_shorthand(cls, raw_table: Any) -> Any:
        """Convert `reverb = 0.6` to `impair = { reverb = 0.6 }`."""
        if not isinstance(raw_table, dict):
            return raw_table
        severities = {key: raw_table[key] for key in raw_table if key in IMPAIRMENTS and key not in cls.model_fields}
        if not severities:
            return raw_table
        other_entries = {key: value for key, value in raw_table.items() if key not in severities}
        return other_entries | {"impair": severities | raw_table.get("impair", {})}

    @property
    def acoustic_condition(self) -> Condition:
        shares = parse_shares(self.noise) if self.noise else {}
        snr = Snr() if self.snr is None else Snr.parse(self.snr)
        if (set(shares) - {CLEAN} and self.snr is None) or (not shares and snr != Snr()):
            raise PifaError("Specify both noise and snr, or neither.")
        impairments = (IMPAIRMENTS.load_entry(name, "impair").parse(severity) for name, severity in self.impair.items())
        return Condition(shares, snr, self.tempo).add_impairments(impairments)


class SplitConfig(_TomlTable):
    """The `[train]` or `[test]` table."""

    data: str | list[str]
    meta: str | list[str] = []
    column: dict[str, str] = {}
    speaker_from: str | None = None
    where: RowFilter | None = None
    conditions: dict[str, ConditionConfig] = Field(min_length=2)

    def get_component_shares(self, condition_name: str) -> Shares:
        """Return the share of each component of a blend. An unblended condition is its own only component."""
        blend = self.conditions[condition_name].blend
        return parse_shares(blend) if blend else {condition_name: 1.0}


class HmmConfig(_TomlTable):
    states: int = Field(default=10, ge=2, le=40)
    gaussians: int = Field(default=4, ge=1, le=32)


class TransformersConfig(_TomlTable):
    model: str = "openai/whisper-tiny"
    steps: int = Field(default=500, ge=1)
    batch_size: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=1e-5, gt=0)
    freeze_encoder: bool = False
    language: str = "en"


class CommandConfig(_TomlTable):
    train: str | list[str]
    decode: str | list[str]
    depends: list[str] = []


class Plan(_TomlTable):
    seed: int = Field(default=0, ge=0)
    runs: int = Field(default=1, ge=1, le=100)
    recognizer: str = "hmm"
    level: LevelMethod = "p56"
    normalize: str | None = None
    unit: Literal["auto", "word", "char", "mixed"] = "auto"
    fixed: Literal["prompt", "recording"] | None = None
    allow_shared_speakers: bool = False
    noises: dict[str, str] = {}
    train: SplitConfig
    test: SplitConfig
    hmm: HmmConfig = HmmConfig()
    transformers: TransformersConfig = TransformersConfig()
    command: CommandConfig | None = None
    options: dict[str, str | int | float | bool] = {}

    def make_recognizer(self, base_directory: Path) -> Recognizer:
        """Return the recogniser that `recognizer` names. Relative paths are resolved against `base_directory`."""
        from pifa.recognizers import external, finetune, hmm, recipe

        if self.recognizer == "hmm":
            return hmm.HmmRecognizer(**dict(self.hmm))
        if self.recognizer == "transformers":
            arguments = dict(self.transformers)
            if (model_directory := base_directory / self.transformers.model).is_dir():
                arguments["model"] = str(model_directory)
            return finetune.TransformersRecognizer(**arguments)
        if self.recognizer == "command":
            if not self.command:
                raise PifaError('recognizer = "command" requires a [command] table with train and decode.')
            return recipe.CommandRecognizer(
                external.CommandTemplate.parse(self.command.train, recipe.PLACEHOLDERS, base_directory),
                external.CommandTemplate.parse(self.command.decode, recipe.PLACEHOLDERS, base_directory),
                [base_directory / path for path in self.command.depends],
            )
        if self.recognizer not in RECOGNIZERS:
            valid_names = ["hmm", "transformers", "command", *RECOGNIZERS]
            raise PifaError(
                f"recognizer: {self.recognizer!r} is not known. {format_choices(self.recognizer, valid_names)}"
            )
        plugin = RECOGNIZERS.load_entry(self.recognizer, "recognizer")(**self.options)
        if not isinstance(plugin, Recognizer):
            raise PifaError(f"recognizer: {self.recognizer!r} can transcribe, but cannot be trained.")
        return plugin

    @property
    def layout(self) -> ConditionLayout:
        """The components of each blended training condition, and the training condition matched to each test."""
        train_configs = self.train.conditions
        name_by_signature = {_format_signature(config): name for name, config in reversed(train_configs.items())}
        blends = {name: self.train.get_component_shares(name) for name, config in train_configs.items() if config.blend}
        # A condition with several noise kinds is also a blend, if each kind has a training condition of its own.
        for name, config in train_configs.items():
            shares = config.acoustic_condition.shares
            components = [
                name_by_signature.get(_format_signature(config.model_copy(update={"noise": kind}))) for kind in shares
            ]
            if len(shares) > 1 and all(components):
                blends[name] = dict(sorted(zip(map(str, components), shares.values())))
        matched_names = {
            test_name: train_name
            for test_name, config in self.test.conditions.items()
            if (train_name := name_by_signature.get(_format_signature(config), test_name)) in train_configs
        }
        return ConditionLayout(blends, matched_names)


def _format_signature(config: ConditionConfig) -> str:
    """Return a string that is equal for equivalent conditions, whatever their names."""
    return f"{config.acoustic_condition} {config.where} {config.blend}"


def read_plan(path: Path) -> Plan:
    """Parse and validate the TOML plan at `path`. A PifaError names the first invalid key."""
    text = TextFile(path, "utf-8").text
    check_toml_nesting(text, path)
    try:
        plan = Plan.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise PifaError(f"{path}: not valid TOML ({error}).") from error
    except ValidationError as error:
        raise PifaError(f"{path}: {_format_validation_error(error)}") from error
    for role, split in (("train", plan.train), ("test", plan.test)):
        if len({name.strip().casefold() for name in split.conditions} - {""}) < len(split.conditions):
            raise PifaError(f"{path}: the names of the {role} conditions must differ by more than letter case.")
        for config in split.conditions.values():
            # A path of impulse responses is relative to the plan file.
            if isinstance(reverb := config.impair.get("reverb"), str) and (path.parent / reverb).exists():
                config.impair["reverb"] = str(path.parent / reverb)
        for name in split.conditions:
            try:
                _validate_condition(split, name)
            except PifaError as error:
                raise PifaError(f"{path}, {role}.conditions.{name}: {error}") from error
    return plan


def _validate_condition(split: SplitConfig, condition_name: str) -> None:
    config = split.conditions[condition_name]
    if config.blend and config.model_fields_set != {"blend"}:
        raise PifaError("blend cannot be combined with other keys: it inherits them from its components.")
    unblended_names = [name for name, candidate in split.conditions.items() if not candidate.blend]
    for component in split.get_component_shares(condition_name):
        if component not in unblended_names:
            raise PifaError(
                f"{component!r} is not an unblended condition. {format_choices(component, unblended_names)}"
            )
        _ = split.conditions[component].acoustic_condition  # raises if a value is invalid


def _format_validation_error(error: ValidationError) -> str:
    """Describe the first unknown key in `error`, or its first error if there is no unknown key."""
    first_error = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    # pydantic adds the member types of a union to the location.
    key_path = [str(key) for key in first_error["loc"] if key not in ("str", "float") and "[" not in str(key)]
    if first_error["type"] != "extra_forbidden":
        return f"{'.'.join(key_path)}: {first_error['msg'].replace('Dictionary', 'It')}."
    schema: type[_TomlTable]
    match key_path:
        case [_]:
            schema = Plan
        case ["hmm", _]:
            schema = HmmConfig
        case ["transformers", _]:
            schema = TransformersConfig
        case ["command", _]:
            schema = CommandConfig
        case [_, _]:
            schema = SplitConfig
        case _:
            schema = ConditionConfig
    return f"{'.'.join(key_path)} is not a key of a plan. {format_choices(key_path[-1], schema.model_fields)}"
