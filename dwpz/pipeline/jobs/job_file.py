"""What a job file may say. Its keys are the keywords of the functions that it calls, and keep their defaults."""

import tomllib
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from dwpz.errors import InputError
from dwpz.io.export import SUFFIXES
from dwpz.io.locations import Location, failing_clearly, is_url
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.pipeline.cluster.memory import parse_memory
from dwpz.pipeline.fit.settings import check_options


def _beside_the_job(location: str, info: ValidationInfo) -> str:
    if is_url(location):
        return location
    assert info.context is not None
    path = info.context["folder"] / Path(location).expanduser()
    return str(path.parent.resolve() / path.name) + "/" * location.endswith("/")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


Place = Annotated[str, Field(min_length=1), AfterValidator(_beside_the_job)]
Places = Annotated[list[Place], BeforeValidator(_as_list)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, 1)
                hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"there is no key {key!r}. {hint}")
        return table

    def keywords(self, *without: str) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=set(without))


class Ingest(Table):
    ratings: Place
    mode: Literal["replace", "append"] | None = None
    items: Places | None = None
    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    count_column: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    unrated: Annotated[list[float | str], BeforeValidator(_as_list)] | None = None
    item_key: str | None = None
    columns: dict[str, str] | None = None
    set_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None

    @model_validator(mode="after")
    def _mode_is_said(self) -> Self:
        """The wrong default would lose ratings or keep deleted ones. A grouped table can only be replaced."""
        if self.mode is None and self.set_column is None:
            raise ValueError('say mode = "replace" if the file holds every rating, or "append" if only the new ones')
        return self


class Fit(Table):
    model: ModelName | None = None
    like_at: float | None = None
    incremental: bool | None = None
    top: int | None = None
    repeats: bool | None = None
    target: Texts | None = None
    sharing: Sharing | None = None
    extremes: float | None = None
    seed: int | None = None
    memory: str | None = None

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_options(Settings(**self.keywords("incremental", "target", "memory")))
        if self.memory is not None:
            parse_memory(self.memory)
        return self


class Gate(Table):
    max_shrink: float | None = None
    max_drop: float | None = None

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_options(Settings(), **self.keywords())
        return self


class Cluster(Table):
    workers: int | None = None
    scheduler: str | None = None
    tls: Annotated[list[Place], Field(min_length=3, max_length=3)] | None = None


class Export(Table):
    output: Place
    top: int = Field(10, ge=1)
    allow: Place | None = None
    deny: Place | None = None
    exclude: Place | None = None
    where: Texts | None = None
    repeats: bool | None = None

    @property
    def partitioned(self) -> bool:
        return self.output.endswith("/")

    @model_validator(mode="after")
    def _known_format(self) -> Self:
        if not self.partitioned and not self.output.endswith(SUFFIXES):
            raise ValueError(f"output must end in {', '.join(SUFFIXES)}, or in / for partitioned Parquet")
        return self


class Evaluate(Table):
    protocol: Literal["warm", "few", "cold", "time", "paper"] | None = None
    model: ModelName | None = None
    like_at: float | None = None
    top: int | None = None
    seed: int | None = None
    ablation: bool | None = None

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_options(Settings(**self.keywords("protocol", "ablation")))
        return self


class Report(Table):
    output: Place

    @model_validator(mode="after")
    def _is_a_page(self) -> Self:
        if not self.output.lower().endswith((".html", ".htm")):
            raise ValueError("output must end in .html")
        return self


class Collect(Table):
    keep: int = Field(ge=1)


class Job(Table):
    store: Place
    metrics: Place | None = None
    ingest: Ingest | None = None
    fit: Fit = Fit()
    gate: Gate = Gate()
    cluster: Cluster = Cluster()
    export: list[Export] = []
    evaluate: Evaluate | None = None
    report: Report | None = None
    gc: Collect | None = None

    @model_validator(mode="after")
    def _metrics_are_local(self) -> Self:
        if self.metrics and is_url(self.metrics):
            raise ValueError("metrics must be a local file, where the node exporter can read it")
        return self

    @model_validator(mode="after")
    def _outputs_stand_apart(self) -> Self:
        """An output among the inputs would also be ingested the next night."""
        taken = [self.ingest.ratings, *(self.ingest.items or ())] if self.ingest else []
        taken += [path for export in self.export for path in (export.allow, export.deny, export.exclude) if path]
        outputs = [self.metrics, *(table.output for table in [*self.export, self.report] if table)]
        for output in filter(None, outputs):
            for other in [self.store, *taken]:
                if _covers(other, output):
                    raise ValueError(
                        f"the output {output} would be written over or into {other}. Give it its own place"
                    )
            taken.append(output)
        return self


def _covers(place: str, output: str) -> bool:
    """Whether the output is that file, lies in that folder, or matches that glob."""
    outer, inner = Path(place).resolve(), Path(output).resolve()
    if "**" in outer.parts:
        return fnmatchcase(str(inner), str(outer).replace("**/", "*"))
    return inner.is_relative_to(outer) or inner.match(str(outer))


def read_job(location: Location) -> Job:
    path = Path(location)
    with failing_clearly(f"read the job file {path}"):
        content = path.read_bytes()
    try:
        return Job.model_validate(
            tomllib.loads(content.decode("utf-8-sig")), context={"folder": path.absolute().parent}
        )
    except ValidationError as error:
        problems = "".join(f"\n  {_described(problem)}" for problem in error.errors())
        raise InputError(f"The job file {path} cannot be used:{problems}") from None
    except ValueError as error:
        raise InputError(f"The job file {path} is not valid TOML: {error}.") from None


def _described(problem: Any) -> str:
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in problem["loc"]) or "top level"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "list_type" and key == "export":
        return "export: write [[export]], with two brackets"
    return f"{key}: {problem['msg']}, not {problem['input']!r}"
