"""Numbers and gaps as people write them."""

import polars as pl

_GAPS = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "unknown", "--", *"-\u2013\u2014?."]
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_DECIMAL_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?$"
YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def is_gap(cells: pl.Series) -> pl.Series:
    """Marks of a missing number or time. They are never applied to ids or categories."""
    return cells.str.to_lowercase().is_in(_GAPS).fill_null(True)


def parse_numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Null where a cell is not a number. `decimal_comma` settles 1,234 unless other cells of the column do."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count() or cells.dtype != pl.String:
        return numbers.fill_nan(None)
    distinct = cells.drop_nulls().unique()
    bare = (
        distinct.str.normalize("NFKC")
        .str.replace_all(r"^[$€£¥]\s*|\s*[$€£¥%]$", "")
        .str.replace("\u2212", "-", literal=True)
    )
    grouped = bare.str.contains(r"^[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?$")  # noqa: RUF001
    bare = bare.str.replace_all(r"[\s'’]", "").zip_with(grouped, bare)  # noqa: RUF001
    thousands, fractions = bare.str.contains(_THOUSANDS), bare.str.contains(_DECIMAL_COMMA)
    if (fractions & ~thousands).any() or (decimal_comma and not (thousands & ~fractions).any()):
        dotted = fractions | (fractions.any() & bare.str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"))
        bare = bare.str.replace_all(".", "", literal=True).str.replace(",", ".").zip_with(dotted, bare)
    else:
        bare = bare.str.replace_all(",", "").zip_with(thousands, bare)
    return looked_up(cells, distinct, bare.cast(pl.Float64, strict=False).fill_nan(None))


def looked_up(cells: pl.Series, distinct: pl.Series, meanings: pl.Series) -> pl.Series:
    return cells.replace_strict(distinct, meanings, default=None, return_dtype=meanings.dtype)


def unreadable(cells: pl.Series, parsed: pl.Series) -> pl.Series:
    """Where a cell was neither understood nor a gap."""
    failed = parsed.is_null() & cells.is_not_null()
    return failed & ~is_gap(cells.cast(pl.String)) if failed.any() else failed
