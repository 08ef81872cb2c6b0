"""Writes the site's reference pages from the code, and its front page from the README. `make docs` runs this."""

import pkgutil
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import mkdocs_gen_files
from pydantic import BaseModel

import dwpz
from dwpz.cli.main import main
from dwpz.numerics.rows import Rows
from dwpz.pipeline.jobs.job_file import Job
from dwpz.serving.api import Answers
from dwpz.store.records.declared import declared_arrays

# The commands whose options explain the keys of each table in a job file.
COMMANDS = {"export": ("recommend", "similar"), "gate": ("fit",), "cluster": ("fit",), "": ("fit",)}


def python_reference() -> Iterator[str]:
    yield "# Python reference\n\nEach function is reached as `dwpz.NAME`, and does what the command of that name does."
    for public in [*(getattr(dwpz, name) for name in dwpz.__all__), Answers]:
        yield f"::: {public.__module__}.{public.__name__}"


def command_reference() -> Iterator[str]:
    yield "# Command reference"
    yield "::: mkdocs-click\n    :module: dwpz.cli.main\n    :command: main\n    :prog_name: dwpz\n    :depth: 1"


def type_of(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(type_of(one) for one in schema["anyOf"] if one.get("type") != "null"))
    if "enum" in schema:
        return " or ".join(f'`"{value}"`' for value in schema["enum"])
    return {"object": "table", "array": "list"}.get(schema.get("type", ""), schema.get("type", "as the option"))


def keys_of(name: str, table: type[BaseModel]) -> Iterator[str]:
    commands = [main.get_command(None, command) for command in COMMANDS.get(name, (name,))]
    options = [option for command in commands for option in command.params if getattr(option, "help", None)]
    helps = {flag.lstrip("-").replace("-", "_"): one.help for one in options[::-1] for flag in (one.name, *one.opts)}
    yield "| Key | Type | Meaning |\n|---|---|---|"
    for key, schema in table.model_json_schema()["properties"].items():
        if not inner_table(table, key):
            meaning = (table.model_fields[key].description or helps.get(key, "")).replace("|", "\\|")
            yield f"| `{key}` | {type_of(schema)} | {meaning} |"


def inner_table(table: type[BaseModel], key: str) -> type[BaseModel] | None:
    hint = table.model_fields[key].annotation
    return next((one for one in (hint, *get_args(hint)) if isinstance(one, type) and issubclass(one, BaseModel)), None)


def job_reference() -> Iterator[str]:
    yield "# Job file reference\n\n[Job files](../jobs.md) explains them. A key has its option's default."
    yield "## Top level\n\n" + "\n".join(keys_of("", Job))
    for name in Job.model_fields:
        if table := inner_table(Job, name):
            yield f"## `{'[[export]]' if name == 'export' else f'[{name}]'}`\n\n" + "\n".join(keys_of(name, table))


def array_reference() -> Iterator[str]:
    yield (
        "# Stored arrays\n\nThese are the records that hold arrays, by the module that declares them. "
        "[The store](../store.md) says where each is kept. A sparse array is a group with the three arrays of "
        f"`{Rows.__name__}`, and N stands for a number."
    )
    for found in pkgutil.walk_packages(dwpz.__path__, "dwpz."):
        for record in vars(import_module(found.name)).values():
            if isinstance(record, type) and is_dataclass(record) and record.__module__ == found.name:
                yield from record_section(record)


def record_section(record: type) -> Iterator[str]:
    if not any("Array(" in str(field.type) for field in fields(record)):
        return
    own = [(path, one) for path, one in declared_arrays(record) if not path.partition("/")[2].strip("N/")]
    rows = [f"| `{path}` | {one.dimensions} | {one.dtype} | {one.meaning} |" for path, one in own]
    rows = [re.sub(r"(?<=\w)\|(?=\w)", " or ", row).replace("with | between", "with \\| between") for row in rows]
    about = "" if (record.__doc__ or "").startswith(f"{record.__name__}(") else record.__doc__.partition("\n")[0]
    yield f"## {record.__name__}\n\nIn `{record.__module__}`. {about}"
    yield "| Array | Dimensions | Type | Meaning |\n|---|---|---|---|\n" + "\n".join(rows)


PAGES = {
    "index.md": [Path("README.md").read_text().replace("](docs/", "](").replace("(CHANGELOG.md", "(changelog.md")],
    "changelog.md": [Path("CHANGELOG.md").read_text().replace("](docs/", "](")],
    "reference/python.md": python_reference(),
    "reference/commands.md": command_reference(),
    "reference/job-files.md": job_reference(),
    "reference/arrays.md": array_reference(),
}
for page, paragraphs in PAGES.items():
    with mkdocs_gen_files.open(page, "w") as file:
        file.write("\n\n".join(paragraphs) + "\n")
