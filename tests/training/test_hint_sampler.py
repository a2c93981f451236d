from itertools import product
from random import Random

import pytest

from hf_evalmt.training.post_editing.hint_sampler import HintSampler

NOUN_PHRASES = {
    "folder": "den Ordner",
    "printer": "den Drucker",
    "cursor": "den Zeiger",
    "file": "die Datei",
    "layer": "die Ebene",
    "list": "die Liste",
    "window": "das Fenster",
    "tool": "das Werkzeug",
}
VERBS = {"Open": "Öffne", "Close": "Schließe", "Move": "Verschiebe", "Check": "Prüfe"}
PAIRS = [(f"{verb} the {noun}.", f"{VERBS[verb]} {NOUN_PHRASES[noun]}.") for verb, noun in product(VERBS, NOUN_PHRASES)]


@pytest.fixture(scope="module")
def noun_substitutions():
    """The sampled rows in which another noun replaced the original one in the source, each with its original pair."""
    sampler = HintSampler(*zip(*PAIRS, strict=True))
    rows = [
        (sampler.sample_hints(source, target, target, Random(seed)), source, target)
        for seed, (source, target) in enumerate(PAIRS * 10)
    ]
    return [(row, source, target) for row, source, target in rows if row.source.split()[2] != source.split()[2]]


def test_hint_sampler_substitutes_a_noun_with_its_own_article(noun_substitutions):
    mismatches = [row for row, *_ in noun_substitutions if NOUN_PHRASES[row.source.split()[2][:-1]] not in row.mt]
    assert mismatches == []


def test_hint_sampler_requires_another_article_for_a_term_of_another_gender(noun_substitutions):
    changed_rows = [row for row, *_ in noun_substitutions if row.mt.split()[1] != row.post_edit.split()[1]]
    assert len(changed_rows) > 10


def test_hint_sampler_hints_the_original_noun(noun_substitutions):
    for row, _, target in noun_substitutions:
        assert f"{row.source.split()[2][:-1]} = {target.split()[2][:-1]}" in row.hints


def test_term_inventory_finds_the_base_form_of_an_irregular_plural():
    pairs = [("password", "Kennwort"), ("passwords", "Kennwörter"), ("file", "Datei")] * 3
    assert HintSampler(*zip(*pairs, strict=True)).inventory.get_base_form("Kennwörter") == "Kennwort"
