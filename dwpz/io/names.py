"""What people call their columns. Each role lists tiers of names, the surest first."""

import re
from collections.abc import Iterable
from functools import lru_cache

Tiers = tuple[frozenset[str], ...]


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(line.split()) for line in lines)


def _joined(subjects: str, endings: str) -> str:
    return " ".join(subject + ending for subject in subjects.split() for ending in endings.split())


_PERSONS = (
    "user customer cust client member buyer shopper visitor subscriber listener student patron reviewer household"
)
_GOODS = "item product prod article sku movie film book anime song track game album video course recipe artist"
_CODES = "id key code no nr num number uuid guid hash idx index ids"

USER = _tiers(
    "user userid",
    "reviewerid customerid memberid visitorid clientid uid usersid personid readerid raterid viewerid playerid",
    "customer reviewer member visitor client person reader rater viewer users accountid profileid",
    _joined(_PERSONS, _CODES) + " buyer shopper subscriber listener userpseudoid",
    _joined(_PERSONS, "email") + " email emailaddress",
    _joined(_PERSONS, "name") + " sessionid session",
)
THINGS = ("movie", "film", "product", "book", "anime", "article", "song", "track", "game")  # hold an id or a title
ITEM = _tiers(
    "item itemid",
    "movieid filmid productid bookid animeid iid articleid songid trackid gameid businessid recipeid jokeid videoid",
    "parentasin",  # beside an asin, it is the one that Amazon's item files go by
    "asin isbn sku stockcode artistid appid contentid showid courseid",
    _joined(_GOODS, _CODES + " sku") + " itemlist itemidlist lineitemname",
    f"isbn13 items products joke lineitemsku {' '.join(THINGS)}",
)
NAMED_ITEM = _tiers(  # where no id is given
    _joined(_GOODS.removesuffix(" artist"), "title name"), "artist artistname", "itemdescription productdescription"
)
RATING = _tiers(
    "rating myrating yourrating userrating bookrating overall stars starrating ratings",
    "score myscore reviewscore star grade thumb thumbs like liked vote",
    "label feedback preference rate",
)
COUNT = _tiers(
    "count clicks plays playcount listencount purchases quantity qty views clicked purchased weight",
    _joined("lineitem item product order", "quantity qty") + " quantityordered qtyordered units unitssold",
    _joined("click view purchase", "count") + " listens hours hoursplayed playtime playtimeforever",
)
TIME = _tiers(
    "timestamp unixreviewtime unixtime unixtimestamp epoch ts",
    "time datetime ratedat daterated reviewtime eventtime updatedat",
    "date createdat reviewdate ratingdate orderdate invoicedate purchasedate",
)
ORDER_NUMBER = _tiers("ordernumber orderseq ordersequence")  # beside an order's id, it says which came first
POSITION = _tiers("seq sequence step timestep position pos")
BASKET = _tiers(
    _joined("basket order invoice receipt transaction", "id no nr number ref uuid") + " basket invoice",
    "order receipt transaction cartid",
    "sessionid session usersession visitid",
)
EVENT = _tiers(
    _joined("event action interaction behavior behaviour activity", "type name"),
    "event action interaction behavior behaviour activity",
)
EVENT_ID = _tiers(_joined("event interaction review rating lineitem orderline orderitem", "id uuid"))
STATUS = _tiers("linestatus orderlinestatus orderitemstatus", "orderstatus status", "financialstatus paymentstatus")
RELEASE = _tiers(
    "releasedate released releasedon publicationdate publishdate published publishedat datepublished firstairdate"
)
TITLE = _tiers(
    "title",
    "name movietitle booktitle filmtitle producttitle primarytitle productname itemname moviename bookname"
    " prodname prodtitle itemtitle",
    "originaltitle",
)
YEAR = _tiers(
    "year releaseyear", "originalpublicationyear startyear", "yearofpublication publicationyear yearpublished"
)
PLAIN_ID = _tiers("id")
LISTS = frozenset({"genre", "genres", "tag", "tags", "keywords", "categories", "cast", "actors", "authors"})
PEOPLE = ("author", "director", "artist")
TEXTS = frozenset({"text", "overview", "synopsis", "description", "plot", "summary", "abstract", "tagline"})

_KNOWN = LISTS.union(TEXTS, *USER, *ITEM, *NAMED_ITEM[:1], *RATING, *COUNT, *TIME, *TITLE, *YEAR, *PLAIN_ID)
_TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?$")  # RecBole writes user_id:token


@lru_cache(2**12)
def label(name: str) -> str:
    """The name under which a column is stored: the same in any letter case."""
    return _TYPE_SUFFIX.sub("", name.strip().lower())


@lru_cache(2**12)
def plain(name: str) -> str:
    """`User-ID`, `userId` and `user_id:token` are all `userid`."""
    return re.sub(r"[\W_]", "", label(name))


def _worded(name: str) -> str:
    return re.sub(r"[\W_]+", "_", label(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def is_known(name: str) -> bool:
    return plain(name) in _KNOWN


def matching(names: Iterable[str], tiers: Tiers) -> list[str]:
    """The names in the first tier that has any."""
    plains = {name: plain(name) for name in names}
    return next((found for tier in tiers if (found := [name for name in plains if plains[name] in tier])), [])


def all_matching(names: Iterable[str], tiers: Tiers) -> list[str]:
    plains = {name: plain(name) for name in names}
    return [name for tier in tiers for name in plains if plains[name] in tier]


def ends_in_id(name: str) -> bool:
    """True of `imdbId` and `tmdb_id`, but not of `thyroid`."""
    return bool(re.search(r"(^|[\W_])ids?$", label(name)) or re.search(r"[a-z]I[dD]$", name))


def is_date(name: str) -> bool:
    return bool(re.search(r"(^|_)(date|datum|dat|dt)(_|$)|_(at|on)$|(?<!up)(?<!candi)date$", _worded(name))) or bool(
        matching([name], RELEASE)
    )


def is_reference(name: str) -> bool:
    """A link, or a code such as an ISBN: it points to an item and says nothing of it."""
    last_words = "uri|link|href|path|homepage|uuid|guid|asin|sku|ean|ean13|upc|gtin|barcode"
    return bool(re.search(rf"urls?($|[\W_])|isbn|(^|[\W_])({last_words})s?$", label(name)))
