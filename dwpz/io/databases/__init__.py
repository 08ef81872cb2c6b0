"""SQLite and PostgreSQL, through ADBC. The drivers are the `sql` extra, and load on first use."""

from dwpz.io.databases.connections import is_database, refuse_sqlite_file, resolved
from dwpz.io.databases.reading import read_query
from dwpz.io.databases.writing import check_table, delete_users, has_table, replace_table

__all__ = [
    "check_table",
    "delete_users",
    "has_table",
    "is_database",
    "read_query",
    "refuse_sqlite_file",
    "replace_table",
    "resolved",
]
