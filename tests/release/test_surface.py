"""Every call and flag that the release took is still taken. More may be added."""

from pkgutil import resolve_name

import pytest

from tests.release import surface

RECORDED = surface.recorded()
# An audit of each response's first 32 words said nothing of the rest. `words=32` still gives that.
CORRECTED = {"reward_lens:audit": ["words has another default"]}


@pytest.mark.parametrize("name", RECORDED["signatures"])
def test_old_calls_still_bind(name):
    before, forwarded = RECORDED["signatures"][name], RECORDED["forwarded"].get(name, ())
    assert surface.broken_calls(before, surface.parameters(name), forwarded) == CORRECTED.get(name, [])


@pytest.mark.parametrize("name", RECORDED["classes"])
def test_a_class_keeps_its_attributes(name):
    assert set(RECORDED["classes"][name]) <= set(surface.attributes(resolve_name(name)))


@pytest.mark.parametrize("name", RECORDED["flags"])
def test_a_command_keeps_its_flags(command, name):
    code, out, _ = command(f"{name} --help")
    assert code == 0 and RECORDED["flags"][name].items() <= surface.flags(out).items()


def released(a, b=1, *, c=2, **options): ...
def extended(a, b=1, more=0, c=2, *, d=None, e=None): ...
def dropped(a, b=1, **options): ...
def shifted(a, more=0, b=1, *, c=2, **options): ...
def starred(a, *, b=1, c=2, **options): ...
def slashed(a, /, b=1, *, c=2, **options): ...
def redefaulted(a, b=1, *, c=3, **options): ...
def demanding(a, b=1, *, c=2, more, **options): ...
def closed(a, b=1, *, c=2, e=None): ...


@pytest.mark.parametrize(
    ("later", "problems"),
    [
        ("released", []),
        ("extended", []),
        ("dropped", ["c is gone"]),
        ("shifted", ["b has moved"]),
        ("starred", ["b has moved"]),
        ("slashed", ["a can no longer be named"]),
        ("redefaulted", ["c has another default"]),
        ("demanding", ["more is new and required"]),
        ("closed", ["d is no longer taken"]),
    ],
)
def test_the_comparison_of_signatures_can_fail(later, problems):
    before, now = (surface.parameters(f"{__name__}:{name}") for name in ("released", later))
    assert surface.broken_calls(before, now, ["d"]) == problems


def test_the_comparisons_of_fields_attributes_and_flags_can_fail():
    document = dict.fromkeys(RECORDED["json"]["score"]) | {"pairs": [{"chosen": 1, "loser": 0}], "more": 1}
    document = {key: value for key, value in document.items() if "[]" not in key}
    assert surface.lost_fields("score", document) == ["pairs[].rejected"]
    assert surface.lost_attributes("Checked", object()) == ["folder", "problems", "run"]
    shown = "  --out <path>  Not --json.\n  --search / --no-search  Or not.\n"
    assert surface.flags(shown) == {"--out": True, "--search": False, "--no-search": False}
