"""A made-up shop's products. They come in families of four, and a family's kind says how it sells."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

FAMILY = 4
DAYS = 364
_BRANDS = ("Alder", "Birchwood", "Copperleaf", "Dunmore")
_STYLES = ("Classic", "Organic", "Deluxe", "Everyday", "Rustic", "Modern", "Compact", "Heritage")


class Kind(IntEnum):
    STAPLE = 0  # bought again and again, each product at its own interval
    PAIR = 1  # the first goes in a basket with the second, and the third with the fourth
    SERIES = 2  # bought in order, on one visit after another
    SEASONAL = 3  # sells for a few weeks around its peak


_FAMILIES = (
    (Kind.STAPLE, "Drinks", "Ground Coffee|Green Tea|Oat Milk|Cocoa"),
    (Kind.PAIR, "Pantry", "Spaghetti|Tomato Sauce|Tortilla Chips|Salsa"),
    (Kind.SERIES, "Books", "Mysteries, Book 1|Mysteries, Book 2|Mysteries, Book 3|Mysteries, Book 4"),
    (Kind.SEASONAL, "Gifts", "Lantern|Wreath|Gift Box|Greeting Cards"),
    (Kind.PAIR, "Kitchen", "Teapot|Tea Cups|Cake Tin|Baking Paper"),
    (Kind.STAPLE, "Household", "Washing Powder|Dish Soap|Kitchen Roll|Bin Bags"),
    (Kind.SERIES, "Toys", "Railway, Set 1|Railway, Set 2|Railway, Set 3|Railway, Set 4"),
    (Kind.SEASONAL, "Garden", "Flower Bulbs|Bird Feeder|Picnic Rug|Parasol"),
    (Kind.PAIR, "Stationery", "Fountain Pen|Ink|Sketchbook|Pencils"),
    (Kind.PAIR, "Outdoors", "Torch|Batteries|Tent|Tent Pegs"),
)


@dataclass(frozen=True)
class Products:
    """Arrays are by position, where a family's members are neighbours. Ids are shuffled, so they give nothing away."""

    table: pl.DataFrame  # item, title, category, brand, price
    kind: np.ndarray
    shelf: np.ndarray  # one brand of one category
    popularity: np.ndarray
    cycle: np.ndarray  # days between purchases of a staple
    peak: np.ndarray  # the day on which a seasonal product sells best

    def patterns(self) -> pl.DataFrame:
        """What was planted in each product, with gaps for what its kind does not have."""
        ids, place, kind = self.table["item"], np.arange(len(self.kind)), self.kind

        def where(values: pl.Series | np.ndarray, holds: np.ndarray) -> pl.Series:
            return pl.Series(values).set(pl.Series(~holds), None)

        def other(places: np.ndarray, holds: np.ndarray) -> pl.Series:
            return where(ids.gather(places.clip(max=len(ids) - 1)), holds & (places < len(ids)))

        return pl.DataFrame(
            {
                "item": ids,
                "bought_with": other(place ^ 1, kind == Kind.PAIR),
                "followed_by": other(place + 1, (kind == Kind.SERIES) & (place % FAMILY < FAMILY - 1)),
                "cycle_days": where(self.cycle, kind == Kind.STAPLE),
                "peak_day": where(self.peak, kind == Kind.SEASONAL),
            }
        )


def plant_products(items: int, random: np.random.Generator) -> Products:
    family, member = np.divmod(np.arange(items), FAMILY)
    line, category = np.divmod(family, len(_FAMILIES))
    rest, brand = np.divmod(line, len(_BRANDS))
    edition, style = np.divmod(rest + category, len(_STYLES))
    nouns = pl.Series([noun for _, _, four in _FAMILIES for noun in four.split("|")])
    brands = pl.Series(_BRANDS).gather(brand)
    titles = brands + " " + pl.Series(_STYLES).gather(style) + " " + nouns.gather(category * FAMILY + member)
    numbered = titles + " No. " + pl.Series(edition + 1).cast(pl.String)
    table = pl.DataFrame(
        {
            "item": pl.Series(random.permutation(items) + 1).cast(pl.String),
            "title": titles.zip_with(pl.Series(rest < len(_STYLES)), numbered),
            "category": pl.Series([name for _, name, _ in _FAMILIES]).gather(category),
            "brand": brands,
            "price": np.round(random.lognormal(1.5 + 0.2 * brand, 0.5), 2),
        }
    )
    families = family[-1] + 1
    return Products(
        table,
        kind=np.array([kind for kind, _, _ in _FAMILIES], np.int8)[category],
        shelf=category * len(_BRANDS) + brand,
        popularity=random.lognormal(0, 1, families)[family] * random.lognormal(0, 0.5, items),
        cycle=random.integers(21, 71, items),
        peak=random.integers(DAYS, size=families)[family],
    )
