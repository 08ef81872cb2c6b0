import dataclasses

import numpy as np

from dwpz.data.build import build_snapshot
from dwpz.io.options import ReadOptions


def plain(record):
    """A record as nested Python values, so that == compares it and pytest shows where it differs."""
    if dataclasses.is_dataclass(record):
        return {field.name: plain(getattr(record, field.name)) for field in dataclasses.fields(record)}
    if isinstance(record, np.ndarray):
        return plain(record.tolist())
    if isinstance(record, list | tuple):
        return [plain(each) for each in record]
    return "nan" if record != record else record


def ratings_of(snapshot):
    rows = snapshot.data.ratings
    pairs = zip(snapshot.ids.users[rows.owners].tolist(), snapshot.ids.items[rows.columns].tolist(), strict=True)
    return dict(zip(pairs, rows.values.tolist(), strict=True))


def columns_of(snapshot):
    return {column.name: (column.kind, plain(column.values)) for column in snapshot.columns}


def written(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def built(folder, ratings, *items, joining=None, **options):
    """The snapshot of files with these contents."""
    paths = [written(folder, f"items{place}.csv", content) for place, content in enumerate(items)]
    return build_snapshot(written(folder, "ratings.csv", ratings), paths, ReadOptions(**options), joining)
