"""The JSON that `hyperfine --export-json` writes, in versions 1 and 2."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from pqshake.common.errors import InputError
from pqshake.importing import words
from pqshake.importing.options import FACTORS, Columns, ImportOptions, Timings
from pqshake.importing.sheet import plain_text
from pqshake.model.labels import as_text

_Seconds = Annotated[float, Field(ge=0, lt=1e9)]


class _Measurement(BaseModel):
    seconds: _Seconds = Field(validation_alias=AliasPath("time_wall_clock", "value"))
    unit: Literal["second"] = Field(validation_alias=AliasPath("time_wall_clock", "unit"))
    exit_code: int | None


class _Parameter(BaseModel):
    value: str


class Benchmark(BaseModel):
    """One command. Version 1 has `times` and `exit_codes`, and version 2 `measurements`."""

    name: str = Field(min_length=1, validation_alias=AliasChoices("name", "command"))
    parameters: dict[str, _Parameter | str | int | float] | None = None
    times: list[_Seconds] = []
    exit_codes: list[int | None] | None = None
    measurements: list[_Measurement] = []

    def outcomes(self) -> list[Columns]:
        """Return the status, and the time or the error, of each run."""
        codes = self.exit_codes or [0] * len(self.times)
        runs = [(each.seconds, each.exit_code) for each in self.measurements]
        if len(codes) != len(self.times) or not (runs or codes):
            raise ValueError(f"'{self.name}' lacks the times or the exit codes of its runs")
        return [
            {"status": "ok", "total_ms": round(1000 * seconds, 6)}
            if code == 0
            else {
                "status": "failed",
                "error": f"exit status {code}" if code else "ended by a signal",
            }
            for seconds, code in runs or zip(self.times, codes, strict=True)
        ]


class _Export(BaseModel):
    schema_version: Literal[1, 2] = 1
    results: list[Benchmark] = Field(min_length=1)


def benchmarks(text: str | bytes) -> list[Benchmark]:
    """Return the commands in an export, or raise ValueError."""
    try:
        return _Export.model_validate_json(text).results
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{place}: {first['msg']}" if place else first["msg"]) from error


def read_hyperfine(path: Path, text: str, settings: ImportOptions) -> Timings:
    """Read every run of every command, or raise InputError."""
    try:
        commands = [(each, each.outcomes()) for each in benchmarks(text)]
    except ValueError as error:
        raise InputError(f"{path} is not what `hyperfine --export-json` writes: {error}") from error
    try:
        cells = [_factors(each, settings) for each, _ in commands]
    except ValueError as error:
        raise InputError(f"{path}: in a parameter, {error}") from error
    shared = Counter(str(factors) for factors, _ in cells)
    rows = []
    for (benchmark, outcomes), (factors, condition) in zip(commands, cells, strict=True):
        if any(each.get("total_ms") == 0 for each in outcomes):
            raise InputError(
                f"{path}: a run of '{benchmark.name}' took no time, because hyperfine subtracted"
                " its shell's start-up; measure again with --shell=none"
            )
        # Commands whose factors are the same must not be pooled.
        apart = {"condition": condition} if shared[str(factors)] > 1 else {}
        rows += [factors | apart | each for each in outcomes]
    return rows, [f"{path.name}: each time is a whole process, with its start-up."]


def _factors(benchmark: Benchmark, settings: ImportOptions) -> tuple[Columns, str]:
    """Return the factors that a command's parameters give, and what else sets it apart."""
    name = plain_text(benchmark.name) or "unnamed"
    found: Columns = {}
    rest = [name]
    for key, parameter in (benchmark.parameters or {}).items():
        value = plain_text(str(getattr(parameter, "value", parameter)))
        if value and (role := words.ROLES.get(words.bare(key))) in FACTORS:
            found |= FACTORS[str(role)](value)
        elif value not in name.split():
            rest.append(f"{plain_text(key)} {value}")
    if not found.keys() & {"group", "signature"} and "group" not in settings.factors:
        found |= FACTORS["group"](name)
    return found, as_text(", ".join(rest))
