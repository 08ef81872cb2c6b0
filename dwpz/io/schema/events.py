"""How a log's rows were read. It is stored with the log, and later nights are held to it."""

from dataclasses import dataclass, field

from dwpz.io.ids import Spelling
from dwpz.models.inputs import Clock, Feedback


@dataclass(frozen=True)
class EventType:
    name: str  # in lower case, with _ between words
    weight: float = 1.0  # 1 for a purchase, less for a view, negative for a dislike
    consumes: bool = True  # whether it keeps the item out of later lists
    cancels: bool = False  # whether it takes back a purchase, as a return does


@dataclass(frozen=True)
class EventSchema:
    feedback: Feedback = "implicit"
    clock: Clock = "none"
    scale: tuple[float, float] | None = None  # the lowest and the highest rating
    dates_only: bool = False  # no time of day, so two equal rows may well be two events
    event_types: tuple[EventType, ...] = ()  # by name
    # Each role (user, item, rating, count, time, basket, event, event_id) to its column, or to "none" if declined.
    roles: dict[str, str] = field(default_factory=dict)
    time_format: str | None = None  # a strftime format, "day first" or "month first"
    time_unit: str | None = None  # "serial" or "compact", where numbers are neither seconds nor positions
    unrated: tuple[str, ...] = ()
    guests: tuple[str, ...] = ()  # user ids that stand for nobody
    user_spelling: Spelling = "plain"
    item_spelling: Spelling = "plain"
    item_case: str | None = None

    def event_type(self, name: str | None) -> EventType:
        """A row without a type is a purchase or a rating."""
        return next((each for each in self.event_types if each.name == name), EventType(name or ""))

    def has(self, role: str) -> bool:
        return self.roles.get(role, "none") != "none"
