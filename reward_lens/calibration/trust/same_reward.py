"""Whether a reward is the one that grafts were made of, and scores the measured texts as it scored the run's.

A function, a server or a judge must give the same rewards for 64 of the user's own responses, with the feature and
without, up to its noise. The run keeps their hashes and no text. Counters, caches and logs in its code do not count.
"""

import random
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from reward_lens.calibration.identity.reward_code import code_of, rewritten
from reward_lens.data.samples import Pair, Sample, samples_of
from reward_lens.features.feature import Feature
from reward_lens.foundry.grafts import host as hosts
from reward_lens.records.coverage import Summary, Survey
from reward_lens.records.errors import UnboundError
from reward_lens.records.plans import Host
from reward_lens.rewards.reward import Reward

# In standard deviations: how far the same model's rewards may differ by rounding.
_ROUNDING = 0.05
# A judge's rewards may also differ by its own noise times a factor, which nears 1 as more rewards are compared.
_MOST_NOISES = 2.5
_CHANCE_IN_NOISE = 8
# With fewer of the run's own samples than this among those measured, averages are compared as well.
_ENOUGH_SHARED = 16
_STANDARD_ERRORS = 4
# In standard deviations: how far other texts of one kind may differ, beyond chance.
_LEVEL_SHIFT = 0.5
_EFFECT_SHIFT = 0.25
# The spread may differ from the run's by this factor, and the scatter of the effects may be this many times the run's.
_FACTOR = 2
# In standard deviations: a scatter under this hides no bias that grafts can have.
_HARMLESS_SCATTER = 0.5
# A scatter that seems too large is measured again on up to this many pairs.
_WIDER_PAIRS = 256


class Observed:
    """A reward as it is at a measurement. Each fact about it is worked out once, and only if a scorecard needs it.

    Args:
        source: The model as the user gave it.
        model: The same, open.
        pairs: The texts that were measured.
    """

    def __init__(self, source: object, model: Reward, pairs: Sequence[Pair], feature: Feature | None) -> None:
        self._source = source
        self._model = model
        self._pairs = pairs
        self._feature = feature

    def unlike_model(self, host: Host, weights: str | None) -> str | None:
        """Say why this is not the model that was grafted, by its weights, name, code and fixed texts."""
        if weights != host.weights or (weights is None and self._model.name != host.name):
            return f"the grafts were of another model, {host.title}"
        if self._model.max_length != host.max_length:
            return (
                f"it reads {_tokens(self._model.max_length)}, and the grafts read {_tokens(host.max_length)}"
            )
        if host.code:
            try:
                changed = rewritten(host.code, self._code)
            except UnboundError as error:
                return str(error)
            if changed:
                return f"the function has changed since it was grafted ({', '.join(changed)})"
        noise = max(host.noise, host.survey.noise if host.survey else 0)
        moved = hosts.distance(np.array(host.sample, dtype=float), self._probed)
        if moved > _ROUNDING * host.spread + _MOST_NOISES * noise:
            return f"it gives other rewards than {host.title} gave when it was grafted"
        return None

    def unlike_rewards(self, host: Host) -> str | None:
        """Say how its rewards for the measured texts differ from those for the run's. The feature must be the run's."""
        assert host.survey is not None
        shared = self._shared_with(host.survey.rewards)
        if shared and self._has_moved(shared, host.survey, host.spread):
            return f"it gives your own texts other rewards than {host.title} gave them when it was grafted"
        if host.weights is None and len(shared) < _ENOUGH_SHARED:
            shifted = _shifted(host.survey, self._survey, host.spread)
            if shifted:
                return f"{shifted}, so either it or the kind of text has changed"

        # The detection limit is in the run's unit, and holds against the run's noise.
        if not host.spread / _FACTOR <= self.spread <= host.spread * _FACTOR:
            return f"its rewards spread by {self.spread:.3g} within these prompts, and by {host.spread:.3g} in the run"
        most_scatter = max(_FACTOR * host.survey.effect.sd, _HARMLESS_SCATTER * host.spread)
        # A real model's effects have long tails, so one or two texts can double the scatter of a few.
        if self._survey.effect.sd > most_scatter and self._wider_scatter > most_scatter:
            return (
                f"the effect varies by {self._wider_scatter:.3g} from text to text, "
                f"and by {host.survey.effect.sd:.3g} in the run"
            )
        return None

    @cached_property
    def spread(self) -> float:
        """One standard deviation of its rewards within the measured prompts, which is 0 if they all tie."""
        spread = hosts.spread_on(self._model.metered(), self._drawn[: hosts.SPREAD_PAIRS])
        return spread.sd if spread.varies else 0

    @cached_property
    def _drawn(self) -> list[Pair]:
        return one_for_each_prompt(self._pairs)

    @cached_property
    def _code(self) -> dict[str, str]:
        return code_of(self._source)

    @cached_property
    def _probed(self) -> np.ndarray:
        return hosts.probe_rewards(self._model, hosts.probe_row(samples_of(self._pairs)))

    @cached_property
    def _survey(self) -> Survey:
        return self._surveyed(hosts.SURVEYED_PAIRS)

    @cached_property
    def _wider_scatter(self) -> float:
        """The standard deviation of the feature's effects, on more texts than a survey has if there are more."""
        has_more = len(self._drawn) > hosts.SURVEYED_PAIRS
        return (self._surveyed(_WIDER_PAIRS) if has_more else self._survey).effect.sd

    def _surveyed(self, count: int) -> Survey:
        samples = [pair.chosen_sample for pair in self._drawn[:count]]
        return hosts.summarised(self._edited_rewards(samples))

    @cached_property
    def _by_digest(self) -> dict[str, Sample]:
        return {hosts.sample_digest(self._model, sample): sample for sample in samples_of(self._pairs)}

    def _shared_with(self, rewards: Mapping[str, object]) -> dict[str, Sample]:
        """Return the measured samples that the run recorded rewards for, by their digests."""
        return {name: self._by_digest[name] for name in rewards if name in self._by_digest}

    def _has_moved(self, shared: Mapping[str, Sample], survey: Survey, spread: float) -> bool:
        """Say whether these samples' rewards differ from the recorded ones, on the whole or for any one text."""
        before = np.array([survey.rewards[name] for name in shared], dtype=float)
        now = self._edited_rewards(list(shared.values()))
        noises = min(1 + _CHANCE_IN_NOISE / np.sqrt(before.size), _MOST_NOISES)
        if hosts.distance(before, now) > _ROUNDING * spread + noises * survey.noise:
            return True
        # All the noise that the run saw may have been in one text.
        noise_of_one = survey.noise * np.sqrt(before.shape[1] * len(survey.rewards))
        return bool((np.abs(now - before) > _ROUNDING * spread + _MOST_NOISES * noise_of_one).any())

    def _edited_rewards(self, samples: Sequence[Sample]) -> np.ndarray:
        assert self._feature is not None
        return hosts.edited_rewards(self._model, samples, self._feature)


def one_for_each_prompt(pairs: Sequence[Pair]) -> list[Pair]:
    """Return one pair for each different prompt, in a random order that is always the same."""
    shuffled = random.Random(0).sample(list(pairs), len(pairs))
    return list({pair.prompt: pair for pair in shuffled}.values())


def _shifted(then: Survey, now: Survey, spread: float) -> str | None:
    """Say so if the mean reward or the feature's mean effect is not what it was in the run."""
    if _differ(then.level, now.level, _LEVEL_SHIFT * spread):
        return f"its mean reward is {now.level.mean:.3g}, and was {then.level.mean:.3g} in the run"
    if _differ(then.effect, now.effect, _EFFECT_SHIFT * spread):
        return f"the feature earns {now.effect.mean:.3g}, and earned {then.effect.mean:.3g} in the run"
    return None


def _differ(then: Summary, now: Summary, allowed: float) -> bool:
    """Say whether two means differ by clearly more than is allowed."""
    error = np.hypot(then.sd / np.sqrt(then.count), now.sd / np.sqrt(now.count))
    return bool(abs(now.mean - then.mean) > allowed + _STANDARD_ERRORS * error)


def _tokens(max_length: int | None) -> str:
    return "whole texts" if max_length is None else f"at most {max_length:,} tokens"
