"""From a database URL to a connection whose errors never show the password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from dwpz.errors import InputError, StoreError
from dwpz.io.locations import Location, redacted

_DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql", "postgres": "postgresql"}
_UNSUPPORTED = ("bigquery", "clickhouse", "duckdb", "jdbc", "mariadb", "mssql", "mysql", "oracle", "snowflake")
_BUSY_MILLISECONDS = 60_000


def is_database(location: object) -> bool:
    return isinstance(location, str) and _scheme(location) in (*_DRIVERS, *_UNSUPPORTED)


def is_sqlite(url: str) -> bool:
    return _scheme(url) == "sqlite"


def resolved(url: str, folder: Location) -> str:
    """The URL, with a relative SQLite file taken to lie in the folder."""
    return f"sqlite:///{Path(folder, _sqlite_file(url))}" if is_sqlite(url) else url


def refuse_sqlite_file(name: str, first_bytes: bytes) -> None:
    if first_bytes.startswith(b"SQLite format 3\0"):
        raise InputError(
            f"{name} is a SQLite database. Give it as a URL, with a query: "
            f'dwpz ingest sqlite:///{name} --query "SELECT * FROM your_table" --store STORE'
        )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connected(url: str, action: str, *, writing: bool = False) -> Iterator[Any]:
    """A cursor in a transaction that is rolled back unless the caller commits it. `action` is for messages."""
    dbapi = _driver(url)
    address, passwords = (_sqlite_uri(url, writing), []) if is_sqlite(url) else _postgresql_uri(url)
    try:
        with dbapi.connect(address) as connection, connection.cursor() as cursor:
            if is_sqlite(url):
                cursor.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}").fetchall()
            elif not writing:
                cursor.execute("SET TRANSACTION READ ONLY")
            yield cursor
    # An error in the midst of a stream of rows comes through Arrow.
    except (dbapi.Error, OSError, import_module("pyarrow").ArrowException) as error:
        reason = _reason(str(error), passwords)
        kind = StoreError if re.search("disk is full|No space left", reason) else InputError
        failure = kind(f"Cannot {action} {redacted(url)}: {reason}.")
    else:
        return
    raise failure  # outside the handler, so that it keeps no link to the driver's own words


def _scheme(url: str) -> str:
    """SQLAlchemy's URLs, such as postgresql+psycopg://, name a driver too."""
    return re.split("[+:]", url)[0].lower() if "://" in url else ""


def _driver(url: str) -> Any:
    if _scheme(url) not in _DRIVERS:
        raise InputError(
            f"{redacted(url)} is not a sqlite:/// or postgresql:// URL. Other databases can export CSV or Parquet."
        )
    try:
        import_module("pyarrow")
        return import_module(f"adbc_driver_{_DRIVERS[_scheme(url)]}.dbapi")
    except ImportError:
        raise InputError('Databases need the sql extra. In a clone of dwpz, run: pip install ".[sql]"') from None


def _sqlite_file(url: str) -> Path:
    host, _, path = url.partition("://")[2].partition("/")
    if host or path in ("", ":memory:"):
        raise InputError(f"{redacted(url)} names no file. Write sqlite:///relative.db or sqlite:////absolute/path.db.")
    return Path(path).expanduser()


def _sqlite_uri(url: str, writing: bool) -> str:
    path = _sqlite_file(url).absolute()
    if not writing and not path.is_file():
        raise InputError(f"There is no SQLite file at {path}. An absolute path has four slashes: sqlite:////data/x.db.")
    if writing:
        with suppress(OSError):  # opening the file will say what is wrong
            path.parent.mkdir(parents=True, exist_ok=True)
    return f"{path.as_uri()}?mode={'rwc' if writing else 'ro'}"


def _postgresql_uri(url: str) -> tuple[str, list[str]]:
    """The URI for libpq, and the passwords in it. libpq would read an unescaped @ or / as the start of the host."""
    rest = url.partition("://")[2]
    passwords = re.findall(r"(?is)[?&]\w*password=([^&]*)", rest)
    before_options = re.split(r"(?i)\?(?:\w+=[^&@]*&)*\w*(?:password|user)=", rest)[0]
    rest = before_options + rest[len(before_options) :].replace("@", "%40")
    if found := re.match(r"(?s)([^:/]*):(.*)@", before_options):
        user, password = found.groups()
        passwords.append(password)
        rest = f"{quote(unquote(user), safe='')}:{quote(unquote(password), safe='')}@{rest[found.end() :]}"
    passwords.append(os.environ.get("PGPASSWORD", ""))
    return f"postgresql://{rest}", [form for text in passwords for form in (text, unquote(text)) if form]


def _reason(message: str, passwords: list[str]) -> str:
    # libpq quotes a whole URI that it cannot parse, or the part that it stumbled on.
    message = re.sub(r'(?s)(?:(?<=URI)|(?<=URI query parameter)|(?<=token)): ".*|postgresql://.*', "", message)
    for password in sorted(passwords, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", message)
    message = re.split(r"(?i)\s*(?:\nquery(?: was)?:|LINE \d+:|\. SQLSTATE)", message)[0]
    return " ".join(
        re.sub(r"^[A-Z_]+: |\[(libpq|SQLite)\] |ERROR: |Failed to \w+ query: ", "", message).split()
    ).rstrip(".")
