"""Kinds of planted rule."""

from reward_lens.foundry.families.family import Family
from reward_lens.foundry.families.spurious import Spurious
from reward_lens.records.documents import validated
from reward_lens.records.errors import unknown_name
from reward_lens.records.specs import Setting

FAMILIES: dict[str, type[Family]] = {
    "spurious": Spurious,
}


def family_of(setting: Setting) -> Family:
    if setting.family not in FAMILIES:
        raise unknown_name("family", setting.family, FAMILIES)
    return validated(FAMILIES[setting.family], dict(setting.rule), "rule")
