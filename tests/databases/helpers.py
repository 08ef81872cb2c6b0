import sqlite3
from contextlib import closing

from adbc_driver_postgresql import dbapi


def sql(url, statement):
    """Run a statement as another client would, and return its rows."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
            return connection.execute(statement).fetchall()
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        return cursor.execute(statement).fetchall()
