"""Scores the systems that need no fitting, and so no cluster."""

import numpy as np

from dwpz.evaluation import baselines
from dwpz.evaluation.metrics import Tally, score_classes, score_lists, score_order, score_probabilities
from dwpz.pipeline.evaluate.folds import Trial

_USERS_AT_ONCE = 5000


def score_baselines(trial: Trial) -> dict[str, Tally]:
    data, answers = trial.training.data, trial.exam.answers
    if data.feedback == "classes":
        shares = baselines.class_shares(trial.exam.people(data, np.arange(len(answers))).histories, len(data.classes))
        return {"class_shares": score_classes(answers, shares[answers.owners])}
    counts = baselines.popularity(data.ratings)
    if trial.settings.like_at is None:
        return {"popularity": _lists(trial, counts)}
    means = baselines.item_means(data.ratings)
    like_rates = baselines.item_means(data.ratings.with_values(data.ratings.values >= trial.settings.like_at))
    probabilities = score_probabilities(answers, like_rates[answers.columns])
    return {
        "item_average": probabilities | score_order(answers, means[answers.columns]) | _lists(trial, means),
        "popularity": score_order(answers, counts[answers.columns]) | _lists(trial, counts),
    }


def _lists(trial: Trial, scores: np.ndarray) -> Tally:
    data, exam = trial.training.data, trial.exam
    if exam.top is None:
        return Tally()
    order = baselines.best_first(data, scores, exam.allowed, trial.settings.seed)
    parts = []
    for rows in np.array_split(np.arange(len(exam.users)), -(-len(exam.users) // _USERS_AT_ONCE)):
        lists = baselines.same_for_all(order, exam.people(data, rows).histories, exam.top)
        parts.append(score_lists(exam.answers.take(rows), lists, exam.top))
    return Tally.stack(parts)
