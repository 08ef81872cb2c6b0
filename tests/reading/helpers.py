"""Reading as ingest does it, without a store."""

import csv
import io
import json
import pickle
import zipfile
from dataclasses import dataclass, replace

import polars as pl
import xlsxwriter

from dwpz.data.items.describe import describe, refuse_unknown_columns, with_remarks
from dwpz.io.options import ReadOptions
from dwpz.io.scan.batches import EVENT_COLUMNS, read_piece
from dwpz.io.scan.finish import finish_scan
from dwpz.io.scan.plan import plan_scan
from dwpz.io.scan.tally import ScanTally
from tests.data.helpers import plain, written


@dataclass
class Read:
    events: pl.DataFrame
    schema: object
    items: object
    scan: object

    @property
    def columns(self):
        return with_remarks(self.items.ids, self.items.columns, self.items.remarks)

    @property
    def content(self):
        """All that must not depend on the form of the files."""
        meaning = self.schema.feedback, self.schema.clock, self.schema.scale, self.schema.dates_only
        return self.events.rows(), meaning, self.items.ids.to_list(), plain(self.items.titles), plain(self.columns)

    def rows(self, *columns):
        return self.events.select(columns).rows()


def scanned(source, *items, stored=None, append=False, **options):
    """The pieces are read last first and through pickles, as workers might."""
    options = ReadOptions(**options)
    scan = plan_scan(source, options, stored and stored.schema, append=append)
    sent = pickle.loads(pickle.dumps(replace(scan, pieces=())))
    batches = [batch for piece in scan.pieces[::-1] for batch in read_piece(sent, pickle.loads(pickle.dumps(piece)))]
    schema = finish_scan(scan, sum((tally for _, tally in batches), ScanTally()))
    events = pl.concat([pl.DataFrame(schema=EVENT_COLUMNS), *(frame for frame, _ in batches)]).sort(pl.all())
    kinds = {column.name: column.kind for column in stored.items.columns} if append else {}
    known, users = (events[column].drop_nulls().unique() for column in ("item", "user"))
    described = describe(items, "item", known, schema, options, kinds, append=append, known_users=users)
    refuse_unknown_columns(options, described)
    return Read(events, schema, described, scan)


def built(folder, ratings, *items, **options):
    """What is read from files with these contents."""
    paths = [written(folder, f"items{place}.csv", content) for place, content in enumerate(items)]
    return scanned(written(folder, "ratings.csv", ratings), *paths, **options)


def ratings_of(read):
    """The values of each pair, added up."""
    return {
        (user, item): value for user, item, value in read.events.group_by("user", "item").agg(pl.sum("value")).rows()
    }


def columns_of(read):
    return {column.name: (column.kind, plain(column.values)) for column in read.columns}


def delimited(rows, header=None, separator=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
        [header] * bool(header) + rows
    )
    return file.getvalue()


def json_lines(rows, header, **more):
    return "".join(json.dumps(more | dict(zip(header, row, strict=True))) + "\n" for row in rows)


def parquet(table, **options):
    file = io.BytesIO()
    table.write_parquet(file, **options)
    return file.getvalue()


def sheet(*grids, date_format="yyyy-mm-dd hh:mm:ss"):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_formulas": False, "default_date_format": date_format}) as book:
        for grid in grids:
            page = book.add_worksheet()
            for place, row in enumerate(grid):
                page.write_row(place, 0, row)
    return file.getvalue()


def zipped(*contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._0.csv", "left by macOS")
        for place, content in enumerate(contents):
            archive.writestr(f"data/{place}.csv", content)
    return file.getvalue()
