"""The largest inputs that are accepted. docs/inputs.md lists them."""

from dwpz.errors import InputError

FILE_BYTES = 2**33
COLUMNS = 5_000
CELL_LENGTH = 1_000_000
ID_LENGTH = 1_000
USERS = 20_000_000
ITEMS = 5_000_000
RATINGS = 500_000_000
RATINGS_PER_USER = 1_000_000
FEATURES = 500  # item columns in use; an embedding is one
ANSWER_ROWS = 30_000_000  # an answer is built in one process's memory


def refuse_above(limit: int, found: int, what: str, where: str, remedy: str) -> None:
    if found > limit:
        raise InputError(f"{where} has {found:,} {what}, and the limit is {limit:,}. {remedy}")
