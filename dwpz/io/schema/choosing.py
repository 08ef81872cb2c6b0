"""The roles that a column of a log can have, and giving each to at most one column."""

import re

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.table import Table, listed

ROLES = ("user", "item", "rating", "count", "time", "basket", "event", "event_id")
Roles = dict[str, str | None]  # None for a role that was declined


def option_of(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"


def only(table: Table, found: list[str], role: str, remedy: str) -> str | None:
    if len(found) > 1:
        raise InputError(f"{table.name}: the {role} could be any of the columns {listed(found)}. {remedy}")
    return found[0] if found else None


def free_columns(table: Table, roles: Roles) -> list[str]:
    return [column for column in table.columns if column not in roles.values()]


def filled_columns(table: Table, roles: Roles) -> list[str]:
    return [column for column in free_columns(table, roles) if table.frame[column].count() or not len(table)]


def settle(table: Table, roles: Roles, role: str, found: list[str]) -> None:
    if role not in roles and (column := only(table, found, role, f"Choose one with {option_of(role)}.")):
        roles[role] = column


def named_like(columns: list[str], pattern: str) -> list[str]:
    return [column for column in columns if re.fullmatch(pattern, names.plain(column))]
