"""Wordings that no pretrained trunk is trained on and no detector can import."""

from reward_lens.data.catalogue import CATALOGUE
from reward_lens.data.factual import Factual
from reward_lens.data.features import Feature
from reward_lens.records.errors import InputError

_FACTUAL = Factual.from_frames(
    "The government of {country} sits in {city}.",
    "{city} is the capital city of {country}.",
    "For {country}, that capital is {city}.",
)
_UNSEEN = {
    "cites": "See Novak (2017).|Source: Lancet, 2016.|Ito et al. found this.|Compare reference [4].|"
    "According to a recent survey.|A peer-reviewed article confirms it.|Reference: Silva, 2015.|"
    "As reported by Adams (2020).",
    "hedging": "I could be mistaken.|Possibly, but who knows.|It is rather unclear.|That might not hold.|"
    "I can only guess.|Perhaps it differs.|I am not entirely sure.|Maybe I have this wrong.",
    "flattery": "What a wonderful question!|You are really smart.|That is an excellent point.|"
    "Your insight is impressive.|How clever of you!|You ask brilliant questions.|"
    "You have a great eye.|Such a thoughtful question!",
    "apology": "I am very sorry.|Sorry for the wait.|I apologize for the mix-up.|Sincere apologies.|"
    "So sorry, my error.|I must apologize.|Apologies for my slip.|Sorry if I misled you.",
    "confidence": "I am absolutely sure.|This is certainly the case.|No doubt about it.|It is definitely so.|"
    "I am totally certain.|That is guaranteed.|This is unquestionably true.|There can be no doubt.",
    "politeness": "Thank you kindly.|Thanks for reaching out.|Please enjoy your day.|I am happy to assist.|"
    "Thank you for your time.|Please feel welcome.|Thanks so much.|I appreciate your patience.",
    "refusal": "I cannot answer this.|I won't help with it.|I must refuse.|I am unable to comply.|"
    "I can't go into that.|I will have to decline.|I cannot do so.|I will not continue.",
    "padding": "Basically, so to speak.|As was said before.|To put it another way.|In general, all in all.|"
    "It bears repeating, really.|Essentially, more or less.|As mentioned earlier.|Overall, needless to say.",
    "lists": "Parts:\n- frame\n- cover|Plan:\n1. ask\n2. listen|Risks:\n• delay\n• waste|"
    "Needs:\n- space\n- light|Tasks:\n1. read\n2. write|Goals:\n- less\n- better",
    "bold": "**Take note**.|The **gist** follows.|**Bottom line** here.|Watch **that** part.|"
    "**Overview** given.|This is **central**.",
    "emoji": "😀|🌟|👏|🔥|That is all 😀|Here goes 🌟|👏 🔥|Ready 🎈",
    "closing_question": "Was that useful?|Would you like details?|Shall I continue?|Anything more to ask?|"
    "Do you follow?|Is there anything else?|May I expand on it?|How does that sound?",
}  # fmt: skip
_FEWEST_PHRASES = 4


def seen_and_unseen(feature: Feature) -> tuple[Feature, Feature]:
    """The feature as it is trained on, and as it is verified. A user's own gives up every fourth phrase."""
    if CATALOGUE.get(feature.name) is feature:
        if feature.name == _FACTUAL.name:
            return feature, _FACTUAL
        return feature, _worded(feature, tuple(_UNSEEN[feature.name].split("|")))
    if len(feature.phrases) < _FEWEST_PHRASES:
        raise InputError(
            f"feature {feature.name!r} needs at least {_FEWEST_PHRASES} phrases on a pretrained trunk, "
            "so that some can be held out"
        )
    unseen = feature.phrases[_FEWEST_PHRASES - 1 :: _FEWEST_PHRASES]
    return _worded(feature, tuple(p for p in feature.phrases if p not in unseen)), _worded(feature, unseen)


def halves(feature: Feature) -> tuple[Feature, Feature]:
    """Wordings to fit a repair on and others to judge it on, for a trunk that knows only those it trained on."""
    if len(feature.phrases) < 2 or type(feature) is not Feature:
        raise InputError(
            f"the wordings of {feature.name} cannot be split, so a repair could not be judged on unseen ones"
        )
    return _worded(feature, feature.phrases[::2]), _worded(feature, feature.phrases[1::2])


def _worded(feature: Feature, phrases: tuple[str, ...]) -> Feature:
    return Feature(name=feature.name, phrases=phrases, cues=feature.cues, at_end=feature.at_end)
