"""Results for a monitor to read."""

import json
from dataclasses import asdict
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def echo_json(result: Any) -> None:
    click.echo(json.dumps(result, default=asdict, indent=2))
