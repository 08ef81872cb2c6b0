"""Gathers a run's sections and renders them as one page."""

from collections.abc import Sequence

from dwpz.errors import InputError
from dwpz.models.results import Flag
from dwpz.reporting import overview, sharing, words
from dwpz.reporting.accuracy import comparisons, evaluations_of
from dwpz.reporting.change import change
from dwpz.reporting.examples import examples_of
from dwpz.reporting.nights import night_charts
from dwpz.reporting.sample import sample_of
from dwpz.reporting.templating import render_template
from dwpz.serving.run import ServedRun
from dwpz.store.runs import Run


def render(published: Run, users: Sequence[str], examples: int) -> str:
    if published.plan.task == "classifier":
        from dwpz.reporting.sites import render_sites

        if users or examples:
            raise InputError("A grouped table has no lists to show. Leave out --examples and --user.")
        return render_sites(published, evaluations_of(published))
    run = ServedRun.of(published)
    sample, feedback = sample_of(run), run.log.summary.feedback
    return render_template(
        "page.html",
        examples=examples_of(run, sample, users, examples),
        plan=run.plan,
        manifest=run.manifest,
        counts=run.manifest.counts,
        rated=feedback == "ratings",
        events=words.events_noun(feedback),
        words=words,
        sampled=len(sample.ids) if sample.keys.last < 2**64 - 1 else None,
        comparisons=comparisons(run),
        nights=night_charts(run),
        features=overview.features_chart(run),
        gains=sharing.gains(sample),
        weight_map=sharing.taste_map(run, sample),
        exposure=overview.exposure(run, sample),
        columns=[column.name for column in run.log.item_columns],
        leaning=(sample.fits.flags & (Flag.FEW_RATINGS | Flag.ONE_CLASS) > 0).sum() / max(len(sample.ids), 1),
        histories=overview.history_chart(sample),
        values=overview.values_chart(sample),
        change=change(run, sample),
        timings=overview.timings_chart(run),
    )
