"""The largest inputs that are accepted. docs/inputs.md lists them."""

from dwpz.errors import InputError

TABLE_BYTES = 2**33  # in memory, of a table that is read whole; events are streamed instead
WHOLE_BYTES = 2**29  # what even a tiny packed file may grow to when it is read whole, and the most from a pipe
UNPACKING = 50  # how many times its own size a larger one may grow to
ROW_BYTES = 2**25
PIECE_BYTES = 2**27  # of text, for one task
COLUMNS = 5_000
CELL_LENGTH = 1_000_000
ID_LENGTH = 1_000
USERS = 100_000_000
ITEMS = 5_000_000
RATINGS = 500_000_000
RATINGS_PER_USER = 1_000_000
HISTORY_ROWS = 20_000_000  # they are read whole
FEATURES = 500  # item columns in use; an embedding is one
ANSWER_ROWS = 30_000_000  # an answer is built in one process's memory


def refuse_unpacked(name: str, size: int, unpacked: int) -> None:
    limit = min(max(WHOLE_BYTES, UNPACKING * size), TABLE_BYTES)
    remedy = "It has to be read whole: leave out rows or columns, or unpack it first."
    refuse_above(limit, unpacked, "bytes or more when unpacked", name, remedy)


def refuse_columns(name: str, columns: int) -> None:
    refuse_above(COLUMNS, columns, "columns", name, "A user-by-item matrix needs one row a rating.")


def refuse_above(limit: int, found: int, what: str, where: str, remedy: str) -> None:
    if found > limit:
        raise InputError(f"{where} has {found:,} {what}, and the limit is {limit:,}. {remedy}")
