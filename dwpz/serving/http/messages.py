"""The bodies and parameters of requests and replies. No field is a path, and every one has a size limit."""

from dataclasses import fields
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from dwpz.io.limits import ID_LENGTH
from dwpz.serving.online import FreshEvent
from dwpz.serving.options import ListOptions

MOST_EVENTS = MOST_ITEMS = 1_000
_MOST_IDS, _MOST_RULES = 10_000, 20
_OPTIONS = {field.name for field in fields(ListOptions)}

Text = Annotated[str, Field(min_length=1, max_length=ID_LENGTH)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Filters(Message):
    top: int = Field(10, ge=1, le=MOST_ITEMS, description="The length of the list.")
    allow: list[Text] | None = Field(None, max_length=_MOST_IDS, description="Only these items.")
    deny: list[Text] | None = Field(None, max_length=_MOST_IDS, description="Never these items.")
    where: list[Text] = Field([], max_length=_MOST_RULES, description="Conditions on item columns, such as price<20.")
    max_per: list[Text] = Field([], max_length=_MOST_RULES, description="Limits such as brand=2.")
    titles: bool = Field(False, description="Add each item's title.")
    columns: list[Text] = Field([], max_length=_MOST_RULES, description="Add these item columns.")

    def options(self) -> ListOptions:
        return ListOptions(**{name: getattr(self, name) for name in self.model_fields_set & _OPTIONS})


class SimilarQuery(Filters):
    item: Text
    together: bool = Field(False, description="Items that are bought with this one, rather than items like it.")


class ListFields(Filters):
    user: Text | None = Field(None, description="Leave it out for an anonymous visitor.")
    repeats: bool | None = Field(None, description="Allow items that the user has had. By default, as the run does.")
    only_repeats: bool = Field(False, description="Only items that the user has had, ordered by what is due.")
    min_p_like: float | None = Field(None, ge=0, le=1, description="The least chance of a like.")
    new_items: int = Field(0, ge=0, le=MOST_ITEMS, description="Keep this many places for new items.")
    because: bool = Field(False, description="Add the user's own item that did most for each row.")


class ListQuery(ListFields):
    item: list[Text] = Field([], max_length=MOST_EVENTS, description="The items of this visit, as one basket.")


class Event(Message):
    item: Text
    time: datetime | None = Field(None, description="ISO 8601 (UTC unless it says) or epoch seconds. By default, now.")
    value: float | None = Field(None, ge=-1e9, le=1e9, description="A rating, or in a store of purchases a quantity.")
    event: Text | None = Field(None, description="A usual event type, such as view, or one of the store's.")

    def fresh(self) -> FreshEvent:
        seconds = None if self.time is None else self.time.replace(tzinfo=self.time.tzinfo or UTC).timestamp()
        return FreshEvent(self.item, seconds, self.value, self.event)


def _as_event(given: Any) -> Any:
    return given if isinstance(given, dict) else {"item": given}


class ListRequest(ListFields):
    events: list[Annotated[Event, BeforeValidator(_as_event, json_schema_input_type=Event | Text)]] = Field(
        [], max_length=MOST_EVENTS, description="What has happened since the store's last ingest. An id will do."
    )


class Row(BaseModel):
    """With `title`, `because` and item columns where they were asked for."""

    model_config = ConfigDict(extra="allow")
    item: str
    rank: int


class ListRow(Row):
    score: float
    p_like: float | None


class SimilarRow(Row):
    similarity: float


class ListReply(BaseModel):
    items: list[ListRow]
    basis: str = Field(description="What the list rests on, as in the column of this name in an export.")
    unknown_items: list[str] = Field(description="Fresh events' items that the run does not know, and left out.")
    run: str


class SimilarReply(BaseModel):
    items: list[SimilarRow]
    run: str


class Health(BaseModel):
    status: Literal["ok"]
    run: str


class Refusal(BaseModel):
    detail: str
