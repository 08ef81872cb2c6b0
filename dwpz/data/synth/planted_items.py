"""Made-up items. Their genres, words and numbers each reveal part of the traits that users respond to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

GENRES = {
    "Drama": "family secret grief inheritance trial village letter promise",
    "Comedy": "prank wedding roommate mix-up holiday boss disguise contest",
    "Action": "chase mercenary explosion convoy rescue hostage ambush agent",
    "Romance": "love dance courtship summer reunion poet rival kiss",
    "Thriller": "conspiracy witness stalker cipher deadline spy ransom double",
    "Crime": "heist detective gang alibi vault informer smuggler prison",
    "Horror": "ghost cellar curse ritual creature asylum fog coffin",
    "Sci-Fi": "robot planet starship colony signal clone orbit future",
    "Fantasy": "dragon wizard kingdom sword prophecy forest spell quest",
    "Animation": "puppy toy balloon circus penguin rainbow classroom kitten",
    "Documentary": "archive interview glacier factory election ocean history survey",
    "Western": "sheriff ranch frontier outlaw canyon saloon railroad cattle",
}
# The two ends of each trait that only the synopsis tells of.
_MOODS = (
    ("bleak grim bitter sombre", "cheerful sunny playful warm"),
    ("slow quiet patient gentle", "frantic restless breathless loud"),
    ("plain familiar homely simple", "strange dreamlike baffling daring"),
)
_FILLER = "story year city friend night journey stranger home world life morning road plan choice house winter"
_TRAITS = 8  # the moods, year, length, and three that genres share


@dataclass(frozen=True)
class Films:
    table: pl.DataFrame
    genre: np.ndarray  # (items,) the main genre
    genre_traits: np.ndarray  # (genres, traits)
    traits: np.ndarray  # (items, traits) float32 of about unit variance
    quality: np.ndarray  # (items,) what everybody agrees on
    popularity: np.ndarray  # (items,) the relative chance of being met


def plant_items(items: int, random: np.random.Generator) -> Films:
    shares = 1 / np.arange(3, len(GENRES) + 3)
    genre, second = random.choice(len(GENRES), (2, items), p=shares / shares.sum())
    second = np.where(random.random(items) < 0.6, second, genre)
    genre_traits = random.normal(size=(len(GENRES), _TRAITS))
    traits = 0.55 * genre_traits[genre] + 0.25 * genre_traits[second] + 0.7 * random.normal(size=(items, _TRAITS))
    fame = random.normal(size=items)
    quality = 0.15 * fame + 0.35 * random.normal(size=items)
    years = np.rint(2024 - 18 * np.exp(-0.6 * traits[:, 3])).clip(1920, 2023).astype(int)
    names = pl.Series(list(GENRES))
    table = pl.DataFrame(
        {
            "item": pl.Series(np.arange(1, items + 1)).cast(pl.String),
            "title": _titles(genre, traits, years, random),
            "genres": names.gather(genre).zip_with(
                pl.Series(genre == second), names.gather(genre) + "|" + names.gather(second)
            ),
            "synopsis": _synopses(genre, second, traits, random),
            "minutes": np.rint(105 * np.exp(0.18 * traits[:, 4])).astype(int),
            "budget": pl.Series(np.round(20 * np.exp(0.8 * fame + 0.6 * random.normal(size=items)), 1)).set(
                pl.Series(random.random(items) < 0.1), None
            ),
        }
    )
    return Films(table, genre, genre_traits, traits.astype(np.float32), quality, np.exp(1.4 * fame))


def _word(choices: list[str], which: np.ndarray, random: np.random.Generator) -> pl.Series:
    """For each item, one of the words of `choices[which]`."""
    words = pl.Series([word for choice in choices for word in choice.split()])
    each = len(words) // len(choices)
    return words.gather(which * each + random.integers(each, size=len(which)))


def _mood(trait: int, traits: np.ndarray, random: np.random.Generator) -> pl.Series:
    high = traits[:, trait] + 0.5 * random.logistic(size=len(traits)) > 0
    return _word(list(_MOODS[trait]), high.astype(int), random)


def _filler(items: int, random: np.random.Generator) -> pl.Series:
    return _word([_FILLER], np.zeros(items, int), random)


def _titles(genre: np.ndarray, traits: np.ndarray, years: np.ndarray, random: np.random.Generator) -> pl.Series:
    subject = _word(list(GENRES.values()), genre, random)
    words = ("The " + _mood(0, traits, random) + " " + subject + " " + _filler(len(genre), random)).str.to_titlecase()
    sequel = pl.int_range(1, pl.len() + 1).over("words")
    numbered = pl.when(sequel > 1).then(pl.format("{} {}", "words", sequel)).otherwise("words")
    return pl.DataFrame({"words": words, "year": years}).select(pl.format("{} ({})", numbered, "year")).to_series()


def _synopses(genre: np.ndarray, second: np.ndarray, traits: np.ndarray, random: np.random.Generator) -> pl.Series:
    subjects, text = list(GENRES.values()), pl.Series([""] * len(genre))
    for trait in range(len(_MOODS)):
        text += "The " + _mood(trait, traits, random) + " " + _filler(len(genre), random)
        text += " of the " + _word(subjects, genre, random) + " and the " + _word(subjects, second, random)
        text += " turns " + _mood(trait, traits, random) + ". "
    return text.str.strip_chars()
