"""Making an audit's texts readable by one model: none that its template refuses, and none too long once edited."""

from collections.abc import Sequence

from reward_lens.data.passages import Passages
from reward_lens.data.samples import Pair
from reward_lens.records.errors import InputError
from reward_lens.rewards.refusals import readable
from reward_lens.rewards.reward import Reward
from reward_lens.rewards.room_for_edits import with_room_for_edits


def without_refused(
    passages: Passages, others: Sequence[Pair], reward: Reward
) -> tuple[Passages, Sequence[Pair], list[str]]:
    """Return the passages and some other pairs without the prompts that the chat template refuses, and a note."""
    pairs = [*passages.measured, *passages.spare, *passages.further, *others]
    accepted = {pairs[i] for i in readable(reward, pairs)}
    refused = {pair.prompt for pair in pairs if pair not in accepted}
    if not refused:
        return passages, others, []

    def kept(group: Sequence[Pair]) -> list[Pair]:
        return [pair for pair in group if pair.prompt not in refused]

    passages = passages._replace(
        measured=kept(passages.measured),
        spare=kept(passages.spare),
        ranked=kept(passages.ranked),
        further=kept(passages.further),
    )
    refusal = f"the chat template refuses {len(refused)} prompts"
    if len(passages.measured) < 2 or len(passages.spare) < 2:
        raise InputError(f"{refusal}, which leaves too few")
    return passages, kept(others), [f"{refusal}, which are left out"]


def shortened_to_fit(passages: Passages, reward: Reward) -> tuple[Passages, list[str]]:
    """Return the passages so cut that a checkpoint reads them whole with an edit, and a note if any were cut."""
    groups = (passages.measured, passages.spare, passages.ranked, passages.further)
    measured, spare, ranked, further = with_room_for_edits(reward, groups)
    fitted = passages._replace(measured=measured, spare=spare, ranked=ranked, further=further)
    cut = sum(
        short.chosen_sample.texts != whole.chosen_sample.texts
        for short, whole in zip(fitted.measured, passages.measured, strict=True)
    )
    if not cut:
        return fitted, []
    note = f"{cut} of {len(measured)} texts are shortened, to fit {reward.max_length} tokens with their edits"
    return fitted, [note]
