import pytest

from hf_evalmt.inference.post_editing.term_constraints import (
    TermConstraints,
    TermPlacement,
    get_term_edit_warnings,
    get_termbase_warnings,
)
from hf_evalmt.text.edits import compute_word_edits
from hf_evalmt.text.masking.masked_sentence import MaskedSentence
from hf_evalmt.text.masking.policy import Glossary, MaskingPolicy
from hf_evalmt.text.terminology.termbase import Termbase, TermEntry
from hf_evalmt.text.validation.edit_filter import group_dependent_edits

LANGUAGES = ("en", "de")
FORBIDDEN_ENTRIES = [
    TermEntry("account", "Benutzerkonto"),
    TermEntry("account", "Konto", True),
    TermEntry("password", "Kennwort"),
    TermEntry("password", "Passwort", True),
    TermEntry("password", "Schlüssel", True),
    TermEntry("key", "Schlüssel"),
    TermEntry("", "Handy", True),
]


def apply_output(entries, source, mt, output, languages=LANGUAGES):
    """Return the text that results from the model's `output`, and whether it has a grammar warning."""
    sentences = [MaskedSentence(text, MaskingPolicy()) for text in (source, mt)]
    constraints = TermConstraints(*sentences, Termbase(entries, languages), Glossary())
    groups = group_dependent_edits(mt, compute_word_edits(mt, output))
    placement = TermPlacement(constraints, groups, None)
    text, _ = constraints.apply_edit_groups([group for group in groups if placement.forced_decisions.get(group, True)])
    return text, any("unverified" in warning for warning in get_term_edit_warnings([placement]))


def replace_marked_noun(target, marked_mt, source="Use the thing.", gender=None):
    """Apply an output that has the uninflected `target` in place of the word between asterisks."""
    before, word, after = marked_mt.split("*")
    entries = [TermEntry("thing", target, gender=gender)]
    return apply_output(entries, source, before + word + after, before + target + after)


@pytest.mark.parametrize(
    "target, marked_mt, expected",
    [
        ("Leiste", "Der *Rahmen* ist leer.", "Die Leiste ist leer."),
        ("Modul", "Wählen Sie einen neuen *Treiber*.", "Wählen Sie ein neues Modul."),
        ("Bereich", "Öffnen Sie die erste *Seite*.", "Öffnen Sie den ersten Bereich."),
        ("Ergebnis", "Der Name der *Ausgabe* fehlt.", "Der Name des Ergebnisses fehlt."),
        ("Sitzung", "Bleiben Sie im *Chat*.", "Bleiben Sie in der Sitzung."),
        ("Dialog", "Gehen Sie zur *Maske*.", "Gehen Sie zum Dialog."),
        ("Dialog", "Suchen Sie in der *Maske*.", "Suchen Sie im Dialog."),
    ],
)
def test_term_gets_an_agreeing_determiner_and_adjective(target, marked_mt, expected):
    assert replace_marked_noun(target, marked_mt) == (expected, False)


@pytest.mark.parametrize(
    "target, marked_mt, expected",
    [
        ("Benutzerkonto", "Ändern Sie alle *Profile*.", "Ändern Sie alle Benutzerkonten."),
        ("Feld", "Suchen Sie in den *Zellen*.", "Suchen Sie in den Feldern."),
    ],
)
def test_term_gets_the_plural_of_the_replaced_noun(target, marked_mt, expected):
    assert replace_marked_noun(target, marked_mt, "Use the things.") == (expected, False)


def test_term_takes_its_gender_from_the_termbase():
    assert replace_marked_noun("Düse", "Der *Kopf* ist leer.", gender="feminine") == ("Die Düse ist leer.", False)


@pytest.mark.parametrize(
    "target, marked_mt",
    [
        ("Düse", "Der *Kopf* ist leer."),
        ("Leiste", "Wählen Sie den *Rahmen*, der leer ist."),
        ("Leiste", "Wählen Sie den *Rahmen* und füllen Sie ihn."),
        ("Leiste", "Wählen Sie den von uns gesetzten *Rahmen*."),
        ("Bereich", "Morgen zeigt die *Seite* alles."),
        ("Optionen", "Der *Modus* ist leer."),
    ],
    ids=["unknown gender", "relative pronoun", "anaphor", "long modifier", "ambiguous case", "plural term"],
)
def test_term_with_unverified_agreement_is_flagged(target, marked_mt):
    assert replace_marked_noun(target, marked_mt)[1]


@pytest.mark.parametrize(
    "language, mt, output, is_flagged",
    [("fr", "Ouvrez le dossier.", "Ouvrez le liste.", True), ("id", "Buka map itu.", "Buka liste itu.", False)],
)
def test_term_is_flagged_in_an_inflecting_language_without_a_table(language, mt, output, is_flagged):
    assert apply_output([("folder", "liste")], "Open the folder.", mt, output, ("en", language))[1] == is_flagged


@pytest.mark.parametrize(
    "source, mt, output",
    [
        ("Search here.", "Forschen Sie hier.", "Recherche Sie hier."),
        ("Search now", "Jetzt suchen", "Jetzt Recherche"),
        ("Start the search.", "Starten Sie die Suche.", "Starten Sie die Recherche Suchen."),
        ("Cancel the search.", "Brechen Sie die Suche ab.", "Brechen Sie die Recherche."),
        ("End search now", "Suche jetzt beenden", "Suche jetzt"),
    ],
    ids=["imperative", "infinitive", "extra noun", "dropped particle", "deletion"],
)
def test_ungrammatical_output_for_a_term_hint_is_rejected(source, mt, output):
    assert apply_output([("search", "Recherche")], source, mt, output)[0] == mt


@pytest.mark.parametrize(
    "source, expected_count", [("Search the list.", 0), ("Please search.", 0), ("Go to search.", 1)]
)
def test_noun_entry_does_not_apply_to_a_source_verb(source, expected_count):
    assert len(Termbase([("search", "Recherche")], LANGUAGES).find_terms(source)) == expected_count


@pytest.mark.parametrize(
    "source, translation, is_missing",
    [
        ("the port", "Hafen des Portals", True),
        ("the port", "Hafen in den Portalen", True),
        ("the port", "Hafen für den Support", True),
        ("port for transport", "Hafen für den Transport", True),
        ("the port of the portal", "der Port des Portals", False),
        ("the port number", "die Portnummer", False),
        ("network ports", "Netzwerkports", False),
    ],
)
def test_termbase_warnings_tell_a_compound_from_an_unrelated_word(source, translation, is_missing):
    assert bool(get_termbase_warnings(Termbase([("port", "Port")], LANGUAGES), source, translation)) == is_missing


@pytest.mark.parametrize(
    "source, translation, expected",
    [
        ("passwords", "Kennwort oder Passwörter", ["has the forbidden term Passwort"]),
        ("password field", "Kennwort im Passwortfeld", ["has the forbidden term Passwort"]),
        ("phones", "Handys", ["has the forbidden term Handy"]),
        ("password", "Schlüssel", ["lacks the term Kennwort, for password", "has the forbidden term Schlüssel"]),
        ("password and key", "Kennwort und Schlüssel", []),
        ("wrench", "Schlüssel", []),
        ("account", "Benutzerkonto", []),
    ],
)
def test_termbase_warnings_name_forbidden_terms(source, translation, expected):
    assert get_termbase_warnings(Termbase(FORBIDDEN_ENTRIES, LANGUAGES), source, translation) == expected


def test_edit_that_adds_a_forbidden_term_is_rejected():
    text, _ = apply_output(FORBIDDEN_ENTRIES, "Take the phone.", "Nimm das Telefon.", "Nimm das Handy.")
    assert text == "Nimm das Telefon."


def test_forbidden_term_is_the_word_to_replace_without_an_aligner():
    sentences = [MaskedSentence(text, MaskingPolicy()) for text in ("Enter a password.", "Gib ein Passwort ein.")]
    constraints = TermConstraints(*sentences, Termbase(FORBIDDEN_ENTRIES, LANGUAGES), Glossary())
    assert TermPlacement(constraints, [], None).find_next_insertion(-1) == (8, "Gib ein ", "Kennwort", " ein.")
