"""What a job file may say. Its keys are the keywords of the functions that it calls, and keep their defaults."""

import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from dwpz.errors import InputError
from dwpz.io.databases import is_database
from dwpz.io.locations import Location, failing_clearly, is_url, redacted
from dwpz.io.options import ReadOptions
from dwpz.models.inputs import Settings
from dwpz.pipeline import exports
from dwpz.pipeline.cluster.memory import parse_memory
from dwpz.pipeline.evaluate.api import check_protocol, evaluate
from dwpz.pipeline.fit.api import fit
from dwpz.pipeline.fit.settings import check_options
from dwpz.pipeline.ingest.api import ingest
from dwpz.pipeline.jobs.tables import IdsOrPlace, JobTable, Place, Places, table_for

_LIMITS = ("max_shrink", "max_drop")
# mypy cannot follow a base class that is made at run time.
_IngestKeys: Any = table_for(ingest, ReadOptions, without=("store", "append", "replace"))
_FitKeys: Any = table_for(fit, without=("store", "force", *_LIMITS))
_GateKeys: Any = table_for(fit, only=_LIMITS)
_ExportKeys: Any = table_for(exports.Export)
_EvaluateKeys: Any = table_for(evaluate, without=("store",))


class Ingest(_IngestKeys):
    events: Place | None = None
    ratings: Place | None = None  # the same, by the name that suits ratings
    mode: Literal["replace", "append"] | None = None
    items: Places | None = None
    users: Places | None = None
    event: dict[str, float] | None = None  # weights of event types, as --event gives them
    bad_rows_file: Place | None = None

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if self.events and self.ratings:
            raise ValueError("events and ratings are two names for one key, so give one of them")
        if not self.inputs:
            raise ValueError("events is missing")
        # The wrong default would lose events or keep deleted ones. A grouped table is replaced, as it always was.
        if self.mode is None and self.set_column is None:
            raise ValueError('say mode = "replace" if the file holds every event, or "append" if only the new ones')
        ReadOptions(**self.keywords_of(ReadOptions) | {"events": self.event})
        return self

    @property
    def inputs(self) -> list[str]:
        return [place for place in (self.events, self.ratings, *(self.items or ()), *(self.users or ())) if place]

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `dwpz.ingest`, but for the source."""
        modes = {"append": self.mode == "append", "replace": self.mode == "replace"}
        weights = {"events": self.event} if self.event else {}
        return {**self.keywords("events", "ratings", "mode", "event"), **modes, **weights}


class Fit(_FitKeys):
    memory: str | None = None  # as under [cluster]

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_options(Settings(**self.keywords_of(Settings)))
        parse_memory(self.memory or "1GB")
        return self


class GateTable(_GateKeys):
    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_options(Settings(), **self.keywords())
        return self


class Cluster(JobTable):
    workers: Annotated[int, Field(ge=1)] | None = None
    scheduler: str | None = None
    tls: Annotated[list[Place], Field(min_length=3, max_length=3)] | None = None
    memory: str | None = None


class ExportTable(_ExportKeys):
    output: Place
    allow: IdsOrPlace = None
    deny: IdsOrPlace = None
    exclude: Place | None = None
    items: IdsOrPlace = None

    @model_validator(mode="after")
    def _can_be_written(self) -> Self:
        _ = self.checked
        return self

    @property
    def checked(self) -> exports.Export:
        return exports.Export(**self.keywords())


class Evaluate(_EvaluateKeys):
    lists: Place | None = None

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        check_protocol(self.protocol, Settings(**self.keywords_of(Settings)), self.keywords())
        return self


class Report(JobTable):
    output: Place

    @model_validator(mode="after")
    def _is_a_page(self) -> Self:
        if not self.output.lower().endswith((".html", ".htm")):
            raise ValueError("output must end in .html")
        return self


class Collect(JobTable):
    keep: int = Field(ge=1)


class Job(JobTable):
    store: Place
    metrics: Place | None = None
    ingest: Ingest | None = None
    fit: Fit = Fit()
    gate: GateTable = GateTable()
    cluster: Cluster = Cluster()
    export: list[ExportTable] = Field(default_factory=list)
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
        taken = [self.store, *(self.ingest.inputs if self.ingest else ())]
        filters = (getattr(export, key) for export in self.export for key in exports.PATH_KEYS if key != "output")
        taken += [place for place in filters if isinstance(place, str)]
        outputs = [self.metrics, *(table.output for table in [*self.export, self.report] if table)]
        for output in (place for place in outputs if place and not is_database(place)):
            if other := next((place for place in taken if not is_database(place) and _covers(place, output)), None):
                raise ValueError(f"the output {output} would be written over or into {other}. Give it its own place")
            taken.append(output)
        tables = [(export.output, export.table) for export in self.export if export.table]
        if len(set(tables)) < len(tables):
            raise ValueError("two exports would be written to one table. Give each its own")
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
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"The job file {path} is not valid TOML: {error}.") from None
    try:
        return Job.model_validate(tables, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = "".join(f"\n  {_described(problem)}" for problem in error.errors())
    for text in sorted(_texts(tables), key=len, reverse=True):  # any of them may be a URL with a password
        problems = problems.replace(repr(text), repr(redacted(text))).replace(text, redacted(text))
    raise InputError(f"The job file {path} cannot be used:{problems}")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(part)


def _described(problem: Any) -> str:
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in problem["loc"]) or "top level"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "list_type" and key == "export":
        return "export: write [[export]], with two brackets"
    if key == "ingest.events" and isinstance(problem["input"], dict):
        return f"{key} names the log. Give the weights of event types as event = {{ view = 0.1 }}"
    return f"{key}: {problem['msg']}, not {problem['input']!r}"
