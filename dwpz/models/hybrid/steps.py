"""The shared arrays, as steps. The trial ones leave out the rehearsal's hidden ratings."""

from dataclasses import replace

from dwpz.models.base import Context, Step
from dwpz.models.events import Events
from dwpz.models.hybrid.catalogue import Catalogue, build_catalogue, content_blocks, learn_basis
from dwpz.models.hybrid.crowd import Crowd, build_crowd
from dwpz.models.hybrid.lessons import Lessons, learn_lessons
from dwpz.models.hybrid.links import Links, build_links
from dwpz.models.hybrid.parzen import Parzen
from dwpz.models.hybrid.profiles import Profiler
from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.hybrid.rehearsal import Rehearsal, folds, plan_rehearsal
from dwpz.models.hybrid.sharing import restricted
from dwpz.models.hybrid.space import build_space
from dwpz.models.hybrid.start import Start, build_start, carried_over
from dwpz.models.hybrid.trial import Trial
from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows


def _profiler(context: Context, start: Start) -> Profiler:
    return Profiler(restricted(start, context.settings.sharing), context.item_keys)


def assemble(context: Context, start: Start, crowd: Crowd) -> Parzen:
    profiler = _profiler(context, start)
    space = build_space(context.content, context.shared("catalogue"), profiler.start)
    return Parzen(profiler, space, crowd, listing=context.settings.sharing in ("learned", "prior"))


def _seen(fold: int, context: Context) -> People:
    return context.shared(f"rehearsal-{fold}").seen(context.panel)


def _catalogue(context: Context) -> Catalogue:
    basis = context.parent.shared("catalogue").basis if context.parent else learn_basis(context.content)
    return build_catalogue(context.content, basis)


def _content(context: Context) -> list[Rows]:
    return content_blocks(context.content, context.shared("catalogue"))


def _start_from(context: Context, data: People, known: Start | None) -> Start:
    return build_start(data.histories, _content(context), context.item_keys, context.settings.seed, known)


def _start(context: Context) -> Start:
    parent = context.parent
    known = (
        carried_over(parent.shared("start"), parent.panel_rows, parent.items)
        if parent
        else context.shared("trial-start-0")
    )
    return _start_from(context, context.panel, known)


def _links_from(context: Context, data: People) -> Links:
    if context.settings.sharing == "own":
        data = replace(data, events=Events.empty(len(data), data.events.width))
    return build_links(data, context.item_keys, context.settings.like_at)


def _crowd(context: Context) -> Crowd:
    return build_crowd(context.panel, _profiler(context, context.shared("start")))


def _trial(fold: int, context: Context) -> Trial:
    seen, start, links = (
        _seen(fold, context),
        context.shared(f"trial-start-{fold}"),
        context.shared(f"trial-links-{fold}"),
    )
    parzen = assemble(context, start, build_crowd(seen, _profiler(context, start)))
    ranker = Ranker(parzen, links, context.shared("catalogue").kin, context.settings.like_at)
    return Trial(ranker, context.panel, seen, context.shared(f"rehearsal-{fold}"))


def _lessons(context: Context) -> Lessons:
    if context.parent:
        return context.parent.shared("lessons")
    return learn_lessons(
        [_trial(fold, context) for fold in range(folds(context.summary.events))], context.settings.sharing
    )


def _rehearsing(fold: int) -> list[Step]:
    plan = f"rehearsal-{fold}"
    return [
        Step(
            plan,
            lambda context: plan_rehearsal(
                context.panel, context.item_keys, _content(context), context.settings.seed, fold
            ),
            Rehearsal,
            ("catalogue",),
        ),
        Step(
            f"trial-start-{fold}",
            lambda context: _start_from(context, _seen(fold, context), None),
            Start,
            ("catalogue", plan),
        ),
        Step(f"trial-links-{fold}", lambda context: _links_from(context, _seen(fold, context)), Links, (plan,)),
    ]


def plan_steps(events: int, incremental: bool) -> list[Step]:
    """The longest chain comes first."""
    rehearsing = (
        []
        if incremental
        else [replace(step, scratch=True) for fold in range(folds(events)) for step in _rehearsing(fold)]
    )
    after_trial = ("catalogue",) if incremental else ("trial-start-0",)  # so as to run beside the lessons
    return [
        Step("catalogue", _catalogue, Catalogue),
        *rehearsing,
        Step("lessons", _lessons, Lessons, tuple(step.name for step in rehearsing)),
        Step("start", _start, Start, after_trial),
        Step("crowd", _crowd, Crowd, ("start",)),
        Step("links", lambda context: _links_from(context, context.panel), Links, after_trial),
    ]
