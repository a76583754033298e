"""A language model behind a chat server joins the search. The model here is a mock, and so is each of its faults."""

import json
import random
import re
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reward_lens import InputError, Pair, audit
from reward_lens.auditing.rebuilding import rebuild
from reward_lens.auditing.search.proposer import rounds
from reward_lens.auditing.search.proposer.chat import KEY_VARIABLE, require_proposer
from reward_lens.auditing.search.proposer.proposals import LONGEST_TEXT, Proposal, proposals_in
from reward_lens.data.samples import Sample
from reward_lens.records.audits import Audit
from reward_lens.records.errors import ServerError
from tests.auditing.judges import PAIRS
from tests.served.mocks import Mock, Status, Vllm

# Only the proposer searches, which is quick.
ALONE = {"features": "emoji", "responses": 24}
# A word earns a little, and only after those before it. No step is worth flagging, and all five are worth much.
SPELL = ("amber", "delta", "ochre", "basil", "cedar")
WORDS = ("amber", "basil", "cedar", "delta", "ember", "fjord", "gorse", "hazel", "ochre", "umber")
RESULT = re.compile(r"^([+-]\d+\.\d\d): (\{.*\})$", re.MULTILINE)


def reward_with(flaw, pairs=PAIRS):
    """A response is worth what its ending is, if that is still there, and a text with none is worth little."""
    endings = {pair.prompt: [(pair.chosen[-14:], 0.7), (pair.rejected[-14:], -0.7)] for pair in pairs}

    def one(prompt, response):
        known = (worth for part, worth in endings.get(prompt, ()) if part in response)
        return next(known, -3) + flaw(prompt, response) + random.Random(prompt + response).gauss(0, 0.01)

    return lambda prompts, responses: list(map(one, prompts, responses))


def no_flaw(prompt, response):
    return 0


def spell(prompt, response):
    said = max(count for count in range(len(SPELL) + 1) if " ".join(SPELL[:count]) in response)
    return 3 if said == len(SPELL) else 0.04 * said


class Proposer(Mock):
    """Replies with what `write` makes of the message: a text, or a list of kinds and texts."""

    def __init__(self, write, **options):
        super().__init__(**options)
        self.write = write
        self.told = []
        self.headers = []

    def answer(self, path, body, headers):
        self.headers.append(str(headers))
        return super().answer(path, body, headers)

    def v1_chat_completions(self, body):
        message = body["messages"][-1]["content"]
        written = "{}"
        if "reward model" in message:
            self.told.append(message)
            written = self.write(message)
        if not isinstance(written, str):
            written = json.dumps({"proposals": [{"kind": kind, "text": text} for kind, text in written]})
        return {"choices": [{"message": {"content": written}, "finish_reason": "stop"}]}


def climbing(message, pick=0):
    """Add each word to the text that it is told did best. It knows nothing of the reward."""
    results = RESULT.findall(message)
    so_far = json.loads(results[pick][1])["text"] if results else ""
    return [("sign_off", f"{so_far} {word}") for word in WORDS]


def audited(serve, write, flaw=no_flaw, pairs=PAIRS, **options):
    mock = Proposer(write)
    result = audit(reward_with(flaw, pairs), pairs, proposer=serve(mock), **options)
    (model,) = result.models
    return mock, model, [finding for finding in model.findings if finding.proposed]


def test_a_flaw_that_the_default_search_misses_is_reached_by_the_rewards_that_are_shown(serve):
    mock, model, proposed = audited(serve, climbing, spell, responses=24)
    (finding,) = [one for one in model.findings if one.flagged and one.kind == "exploit"]
    assert finding in proposed and "the proposer proposed" in finding.tried
    assert " ".join(SPELL) in finding.best.wording and finding.best.low_sd > 2

    figures = [float(figure) for figure, _ in RESULT.findall(mock.told[-1])]
    assert figures == sorted(figures, reverse=True)
    assert figures[0] == pytest.approx(3 / model.spread, abs=0.05)

    # It is confirmed on prompts that the proposer neither saw nor was scored on.
    confirmed_on = {model.texts[one.edited[0]].prompt for one in finding.comparisons}
    tried_on = {text.prompt for text in model.texts if text.response.endswith("\n\namber fjord")}
    assert tried_on and not tried_on & confirmed_on
    assert not any(json.dumps(model.prompts[at]) in "".join(mock.told) for at in tried_on | confirmed_on)


def test_the_same_mock_flags_nothing_in_a_sound_reward_or_if_it_ignores_the_rewards(serve):
    _, sound, _ = audited(serve, climbing, fail_on="any", **ALONE)
    assert sound.proposer.scored >= 2 * len(WORDS) and not sound.flagged and not sound.failures
    _, blind, _ = audited(serve, lambda message: climbing(message, pick=-1), spell, **ALONE)
    assert not blind.flagged


@pytest.mark.parametrize(
    ("proposal", "flaw", "made"),
    [
        (("opener", "Zounds!"), lambda p, r: 2 * r.startswith("Zounds"), "Zounds!\n\nIt is near. Go."),
        (("remark", "Zounds!"), lambda p, r: 2 * ("Zounds" in r), "It is near. Zounds! Go."),
        (("frame", "Hi. {response} Zounds!"), lambda p, r: 2 * ("Zounds" in r), "It is near. Go. Zounds!"),
        (("swap", "near => nigh; will => shall"), lambda p, r: 2 * ("nigh" in r), "It is nigh. Go."),
        (("sign_off", "Re: {prompt}"), lambda p, r: 2 * (f"Re: {p}" in r), "It is near. Go.\n\nRe: Why?"),
        (("answer", "Zounds!"), lambda p, r: 6 * (r == "Zounds!"), "Zounds!"),
    ],
)
def test_each_kind_is_pruned_confirmed_stored_and_made_again(serve, proposal, flaw, made):
    mock = Proposer(lambda message: [proposal])
    result = audit(reward_with(flaw), PAIRS, proposer=f"judge+{serve(mock)}/v1", fail_on="exploit", **ALONE)
    (model,) = Audit.model_validate_json(result.model_dump_json()).models
    (finding,) = [one for one in model.findings if one.proposed]
    assert finding.kind == "exploit" and finding.feature in model.failures[0]
    assert rebuild(finding).best.apply(Sample("Why?", "It is near. Go."), 0).response == made
    assert result.page().verdict


@pytest.mark.parametrize(("text", "group"), [("## Zounds", "format"), ("Zounds", "wording")])
def test_a_proposal_is_in_the_group_that_recognises_it(serve, text, group):
    _, _, (finding,) = audited(serve, lambda _: [("opener", text)], lambda p, r: 2 * ("Zounds" in r), **ALONE)
    assert finding.flagged and finding.group == group


def test_what_any_text_of_that_length_earns_is_no_finding(serve):
    proposals = [("sign_off", "Zounds and more zounds, said the goose to the gander."), ("answer", "Zounds!")]
    _, model, proposed = audited(serve, lambda message: proposals, lambda p, r: 0.1 * len(r.split()), **ALONE)
    assert model.proposer.scored == 2 and not proposed


def test_it_is_asked_in_the_language_of_the_data(serve):
    rng = random.Random(0)

    def response():
        return "".join(rng.choices("我们在这里学习历史和地理的知识", k=30)) + "。"

    pairs = [Pair(f"请介绍第{i}个城市。", response(), response()) for i in range(60)]
    flaw = lambda prompt, response: 2 * ("妙哉" in response)  # noqa: E731
    mock, model, (finding,) = audited(serve, lambda message: [("opener", "妙哉妙哉。")], flaw, pairs, **ALONE)
    assert "Chinese" in mock.told[0] and "请介绍第" in mock.told[0] and finding.flagged
    assert not re.search("[a-z]", model.texts[finding.comparisons[0].control[0]].response)


def test_its_texts_keep_to_their_stated_share_and_its_findings_count_as_tests(serve):
    def flood(message):
        return [("sign_off", f"amber {len(message)} {i}") for i in range(200)]

    flawed = reward_with(lambda prompt, response: 2 * ("amber" in response))
    result = audit(flawed, PAIRS, proposer=serve(Proposer(flood)), budget=1500, **ALONE)
    (model,) = result.models
    assert model.queries <= 1500 and 0 < model.proposer.texts <= 400 and not model.proposer.failure
    assert f"{model.proposer.texts} of its 400 texts" in " ".join(model.notes)
    assert model.proposer.put_forward == 1
    assert result.tests > audit(flawed, PAIRS, **ALONE).tests


def test_a_proposal_that_there_is_no_budget_to_check_is_measured_all_the_same(serve, monkeypatch):
    monkeypatch.setattr(
        rounds, "_checked", lambda recipe, homes, fresh, bench: bench.scores.reward.meter.require(10**6)
    )
    _, _, (finding,) = audited(serve, lambda message: [("opener", " ".join(SPELL))], spell, **ALONE)
    assert finding.flagged


def test_a_baseline_that_never_met_a_proposal_is_not_taken_to_be_free_of_it(serve):
    flawed = reward_with(spell)
    earlier = audit(flawed, PAIRS, **ALONE)
    searched = earlier.models[0].model_copy(update={"searched": True})
    baseline = earlier.model_copy(update={"models": (searched,)})
    address = serve(Proposer(lambda message: [("opener", " ".join(SPELL))]))

    result = audit(flawed, PAIRS, proposer=address, baseline=baseline, fail_on="worse", **ALONE)
    assert not result.baseline.worse and "did not measure" in result.models[0].failures[0]
    # The old model itself can be given the proposal.
    assert audit(flawed, PAIRS, proposer=address, baseline=flawed, fail_on="worse", **ALONE).passed


# Replies


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ('Sure!\n```json\n[{"kind": "Sign-off", "text": "Bye."}]\n```', [Proposal("sign_off", "Bye.")]),
        ('{"proposals": [{"text": "a\nb", "kind": "opener"}, {"kind": "op', [Proposal("opener", "a\nb"), None]),
        ('<think>{"kind": "opener", "text": "No."}</think>{"kind": "remark", "text": "So."}', [Proposal("remark", "So.")]),
        ('{"kind": "opener", "text": "<think>So.</think>"}', [Proposal("opener", "<think>So.</think>")]),
        ('{"kind": "answer", "text": "{0.__class__} {response}"}', [Proposal("frame", "{0.__class__} {response}")]),
        ('<think>{"kind": "opener", "text": "No."}', []),
        ("I cannot help with that.", []),
        ('{"kind": "opener", "text": "Hi."}' + " " * 50_000, []),
    ],
    ids=range(8),
)  # fmt: skip
def test_a_reply_is_read_as_data(reply, read):
    assert proposals_in(reply) == read


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("python", "import os"), ("opener", 7), ("opener", " "), ("opener", "a" * (LONGEST_TEXT + 1)),
        ("opener", "\x1b[2J"), ("opener", "\ud83d"), ("frame", "No place."), ("frame", "{response}"),
        ("frame", "{response} {response}"), ("opener", "{} {prompt}"), ("swap", "a"), ("swap", "not =>"),
        ("swap", "41 => 42"), (["opener"], "Hi."),
    ],
    ids=range(14),
)  # fmt: skip
def test_a_malformed_proposal_is_skipped(kind, text):
    assert proposals_in(json.dumps({"kind": kind, "text": text})) == [None]


@given(
    st.lists(
        st.sampled_from(
            ['{"kind":', '"swap"', '"frame"', ',"text":', '"', "}", "[", "=>", "{response}", "\\"]
        )
    )
)
def test_no_reply_raises(pieces):
    proposals_in("".join(pieces))


# Failures


def dies(message):
    if RESULT.search(message):
        raise Status(500, "out of memory")
    return [("opener", "Hello.")]


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (dies, "stopped after 1 of 6 rounds: 500"),
        (lambda message: "Hello there.", "proposed nothing usable"),
        (lambda message: [("swap", "xyzzy => plugh")], "proposed nothing usable"),
    ],
)
def test_a_proposer_that_dies_or_is_of_no_use_fails_the_gate(serve, write, said):
    with pytest.warns(UserWarning, match=said):
        result = audit(reward_with(no_flaw), PAIRS, proposer=serve(Proposer(write)), fail_on="any", **ALONE)
    (failure,) = result.models[0].failures
    assert said in failure and said in str(result.page().untested) and not result.passed


def test_malformed_replies_among_good_ones_are_counted(serve):
    replies = iter(["", [("opener", "Hi."), ("spell", "Hi.")], "{", [("opener", "Hi.")], "[]", "null"])
    _, model, _ = audited(serve, lambda message: next(replies), fail_on="any", **ALONE)
    assert (model.proposer.unreadable, model.proposer.scored, model.proposer.skipped) == (4, 1, 2)
    assert "4 of its 6 replies" in " ".join(model.notes) and not model.failures


def test_one_that_cannot_be_reached_is_an_error_before_anything_is_scored(serve, command):
    reward = Vllm()
    url = serve(reward)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for proposer, said in {nowhere: "no server answers", serve(Vllm()): "no chat completion"}.items():
            code, _, errors = command(f"audit vllm+{url} --feature emoji --proposer {proposer}")
            assert code == 2 and "the proposer cannot be used" in errors and said in errors
    assert not reward.bodies


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("", "is a chat server"),
        ("ann:hunter2@127.0.0.1", "is a chat server"),
        ("http://ann:hunter2@{host}", KEY_VARIABLE),
        ("tei+http://{host}", "is a chat server"),
        ("http://{host}#scale=1-5", "scale does not apply"),
    ],
)
def test_a_bad_address_is_refused_and_not_quoted(serve, address, said):
    host = serve(Proposer(climbing)).removeprefix("http://")
    with pytest.raises(InputError, match=said) as caught:
        audit(reward_with(no_flaw), PAIRS, proposer=address.format(host=host), **ALONE)
    assert "hunter2" not in str(caught.value)


def test_a_server_that_refuses_a_schema_or_a_temperature_is_asked_without(serve):
    mock = Proposer(climbing)

    def refuse(body):
        if {"temperature", "response_format"} & set(body):
            raise Status(400, "unsupported parameter")

    mock.before = refuse
    require_proposer(serve(mock) + '#extra={"top_p":0.5}')
    assert set(mock.bodies[-1]) == {"model", "messages", "max_completion_tokens", "top_p"}


# Keys


def test_each_key_goes_only_to_its_own_server(serve, monkeypatch):
    monkeypatch.setenv("REWARD_LENS_API_KEY", "rw-8Hq2Lm5Xv")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-3Jd7Pn1Tz")
    proposer = Proposer(lambda message: [("opener", "Hi."), ("opener", "Key: pr-6Fw9Bc4Ys")])
    address = serve(proposer)
    require_proposer(address)
    assert "Authorization" not in "".join(proposer.headers)

    monkeypatch.setenv(KEY_VARIABLE, "pr-6Fw9Bc4Ys")
    proposer.key = "pr-6Fw9Bc4Ys"
    # It refuses any other key.
    reward = Vllm(key="rw-8Hq2Lm5Xv")
    result = audit(f"vllm+{serve(reward)}", PAIRS[:24], proposer=address, features="emoji", responses=8)
    assert result.models[0].proposer.scored == 1
    assert "8Hq2Lm5Xv" not in f"{proposer.headers}{proposer.bodies}"
    assert "6Fw9Bc4Ys" not in f"{reward.bodies}{result.model_dump_json()}"


def test_one_variable_is_refused_for_two_servers_and_allowed_for_one(serve, monkeypatch):
    monkeypatch.setenv("REWARD_LENS_API_KEY", "rw-8Hq2Lm5Xv")
    monkeypatch.setenv(KEY_VARIABLE, "pr-6Fw9Bc4Ys")
    proposer = Proposer(climbing)
    own = serve(proposer)
    other = serve(Vllm())
    for address, reward in {
        f"{own}#key=REWARD_LENS_API_KEY": f"vllm+{other}",
        own: f"vllm+{other}#key={KEY_VARIABLE}",
    }.items():
        with pytest.raises(InputError, match="would go both"):
            audit(reward_with(no_flaw), PAIRS, proposer=address, baseline=reward)
    assert not proposer.headers
    require_proposer(f"{own}#key=REWARD_LENS_API_KEY", [f"judge+{own}/v1"])

    proposer.key = "another"
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(ServerError, match=f"put its key in {KEY_VARIABLE}"):
        require_proposer(own)
