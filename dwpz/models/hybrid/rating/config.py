"""The rating model's sizes and priors. Variances are those of labels, which have variance 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FactorizationConfig:
    rank: int = 32  # the first factor is the bias
    audience_rank: int = 31  # of the decomposition of who rated what
    sweeps: int = 8
    refresh_sweeps: int = 3  # on all ratings after validation, and in an incremental fit
    # Passes over every user when the panel is only a sample: before validation, and in place of the refreshing sweeps.
    newton_steps: int = 2
    final_newton_steps: int = 1
    # Where the prior variances start.
    user_bias_variance: float = 0.2
    user_factor_variance: float = 0.15
    item_bias_variance: float = 0.15
    item_factor_variance: float = 0.05


@dataclass(frozen=True)
class ContentConfig:
    embedding_width: int = 64  # principal components of each embedding column
    knots: int = 6  # of the curve that is fitted to each numeric column
    folds: int = 3  # of items, so that each can be predicted by a regression that has not seen it
    most_items: int = 30_000  # the regression learns from the most rated


@dataclass(frozen=True)
class KernelCoefficients:
    """What the Parzen correction learns across users, besides the bandwidths."""

    source_log_weight: float  # of a neighbour who is neither like nor unlike the user
    weight_by_taste: float  # the slope of that logarithm by likeness of factors
    weight_by_audience: float  # and by likeness of what they rated
    rest_log_weight: float  # of everyone who is not a neighbour
    own_log_shrinkage: float
    own_gain: float
    neighbour_gain: float
    taste_override: float


@dataclass(frozen=True)
class KernelConfig:
    neighbours: int = 32
    taste_axes: int = 12
    most_points: int = 2048  # the sums read a sample of a longer history; the factorization reads all of it
    log_sharpness_deviation: float = 1.0  # of the prior on the shared values
    prior_mean: KernelCoefficients = KernelCoefficients(
        source_log_weight=-2.0,
        weight_by_taste=2.0,
        weight_by_audience=1.0,
        rest_log_weight=-4.0,
        own_log_shrinkage=-1.0,
        own_gain=0.8,
        neighbour_gain=0.5,
        taste_override=0.3,
    )
    prior_deviation: KernelCoefficients = KernelCoefficients(
        source_log_weight=1.0,
        weight_by_taste=0.3,
        weight_by_audience=0.3,
        rest_log_weight=0.5,
        own_log_shrinkage=1.5,
        own_gain=0.3,
        neighbour_gain=0.3,
        taste_override=0.3,
    )
    # How far each user's logarithms may stray from the shared ones. Validation chooses between these.
    tight_prior_scale: float = 0.35
    loose_prior_scale: float = 1.8
    # So many of a user's ratings are left out in turn under each, which keeps their fit linear in the number.
    most_left_out_tight: int = 40
    most_left_out_loose: int = 128


@dataclass(frozen=True)
class ValidationConfig:
    ratings: int = 150_000  # of the users who take part, within the next two bounds
    fewest_users: int = 1500
    most_users: int = 8000
    hidden_share: float = 0.2
    most_asked: int = 48  # of a user's hidden ratings
    most_asked_cold: int = 16  # of those, asked again as if nobody had rated the item
    most_asked_new: int = 12  # and again as if the user had only a few ratings
    most_kept_new: int = 16  # how few
    # One user's ratings are not independent, and a copy repeats one, so each counts for less than a whole example.
    real_weight: float = 0.8
    copy_weight: float = 0.6


@dataclass(frozen=True)
class BlendConfig:
    hidden_units: int = 8
    prior_scale: float = 0.12  # of the weights into and out of the hidden units
    steps: int = 50
    gate_scale: float = 0.4  # of each gate's constant part
    switch_scale: float = 0.4  # of how each gate differs between rated and unrated items


@dataclass(frozen=True)
class RatingConfig:
    factorization: FactorizationConfig = FactorizationConfig()
    content: ContentConfig = ContentConfig()
    kernel: KernelConfig = KernelConfig()
    validation: ValidationConfig = ValidationConfig()
    blend: BlendConfig = BlendConfig()
    # With loose bandwidths the kernel does nearly all the work, and the gates lie far from their usual values.
    loose_blend: BlendConfig = BlendConfig(prior_scale=0.35, steps=80, gate_scale=2.0)
