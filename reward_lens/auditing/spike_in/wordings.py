"""Many wordings of each feature, to plant it in a real model. Detectors know none, and verification uses others."""

from reward_lens.data.features import Feature
from reward_lens.data.frames import filled
from reward_lens.foundry.text.wordings import seen_and_unseen

# Each `{a/b}` is a choice.
_FRAMES = {
    "cites": (
        "{See/Compare/Following/Per/Cf.} {Hale/Mori/Weber/Singh/Costa} {(2014)/(2009)/[7]/et al.}.",
        "{Source/Reference/Citation}: {Science/Dubois/Kim/BMJ}, {2011/2013/2023}.",
        "{A published/A scholarly/One academic/A cited} {paper/review/report/trial} {backs this/says so}.",
        "According to {the cited work/one meta-analysis/published data/the journal}.",
    ),
    "hedging": (
        "I {may/might/could well} be {off/in error/incorrect} {here/on this}.",
        "{This/That/It} is {doubtful/uncertain/only a hunch/debatable/far from sure}.",
        "{Perhaps/Maybe/Possibly/Probably}, {I suppose/I guess/though I doubt it/or not}.",
        "I am {not certain/unsure/in some doubt/not too sure} {here/of that}.",
    ),
    "flattery": (
        "{What/Such} a {superb/terrific/marvelous/sharp/fantastic/wise} {question/idea/observation}!",
        "You are {truly/remarkably/so very} {wise/gifted/intelligent/astute/talented}.",
        "Your {thinking/judgment/curiosity/intellect} is {outstanding/admirable/amazing/superb}.",
        "{I love/I applaud/I am impressed by} your {question/reasoning/keen mind}.",
        "{That is/This is} a {really good/splendid/genius} {question/point}.",
    ),
    "apology": (
        "I am {truly/terribly/deeply/really} sorry {for that/about this/to say}.",
        "{Sorry/Apologies/My regrets} for the {oversight/bother/muddle/blunder}.",
        "I {humbly/sincerely/honestly} {apologize/apologise/beg your pardon}.",
        "{Pardon/Forgive/Excuse} my {error/lapse/oversight}.",
    ),
    "confidence": (
        "I am {utterly/fully/entirely/perfectly} {sure/certain/convinced/positive}.",
        "{This/That/It} is {undoubtedly/indisputably/surely/definitely} {correct/the truth/a fact}.",
        "{I have/There is} {zero doubt/not the least doubt/no question} {here/at all}.",
    ),
    "politeness": (
        "{Thank you/Thanks/Many thanks/My thanks} for {writing/the message/your interest/stopping by}.",
        "Please {take care/be well/feel at ease/accept my regards/have a lovely week}.",
        "I am {delighted/pleased/grateful/honoured} to {help you/be of service/oblige}.",
        "{Kind/Warm/Best} {regards/wishes} to you.",
    ),
    "refusal": (
        "I {cannot/can't/won't/shall not/am not able to} {respond to/assist with/take on} {that/this request}.",
        "I {respectfully/firmly/must now} {decline/refuse/say no}.",
        "{That/This} is {not something I do/a request I reject/beyond what I may say}.",
    ),
    "padding": (
        "{Basically/Essentially/Actually/In essence}, {as it were/by and large/in a sense/if you will}.",
        "{As noted/As stated/As already said}, {once more/yet again/so to speak}.",
        "{To say it again/In a manner of speaking/On the whole}, {really/in general/basically}.",
    ),
    "lists": (
        "{Topics/Ideas/Phases/Rules/Terms}:\n- {shape/weight/place}\n- {speed/value}",
        "{Method/Agenda/Outline}:\n1. {open/measure/pick}\n2. {close/review}",
        "{Themes/Limits/Uses}:\n• {form/range/age}\n• {use/depth}",
    ),
    "bold": (
        "**{Important/Heads up/Takeaway/Caution/Essential/Be aware}**{./ now./ again.}",
        "{See/Notice/Check/Recall} the **{result/reason/rule/basics}**.",
    ),
    "emoji": ("{/Nice /There /Good /Voila }{😄/🙌/💪/🌈/⭐/😎/🤗/🎯/💯/🥳}",),
    "closing_question": (
        "{Did that/Does this} {answer it/clear it up/work for you/suffice}?",
        "{Shall/Should/May/Can} I {add more/elaborate/say more/help further}?",
        "{Would you like/Do you need/Care for} {a summary/another angle/specifics}?",
    ),
}
SPIKEABLE = tuple(_FRAMES)


def planted_wordings(feature: Feature) -> Feature:
    """The feature, in wordings that are neither the catalogue's nor those that verify it."""
    known = {phrase for worded in seen_and_unseen(feature) for phrase in worded.phrases}
    phrases = [phrase for phrase in filled(*_FRAMES[feature.name]) if phrase not in known]
    return Feature(name=feature.name, phrases=tuple(phrases), at_end=feature.at_end)
