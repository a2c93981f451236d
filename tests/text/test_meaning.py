import pytest

from hf_evalmt.text.validation.meaning.checks import find_meaning_violations, worsens_meaning
from hf_evalmt.text.validation.meaning.language_data import get_all_language_data, load_table, split_entries
from hf_evalmt.text.validation.meaning.number_repair import repair_numbers

EN_DE = ("en", "de")
UNDECLARED = (None, None)
# The translations of "The file is not ready." and "The file is ready.".
NEGATION_PAIRS = {
    "de": ("Die Datei ist nicht bereit.", "Die Datei ist bereit."),
    "fr": ("Le fichier n’est pas prêt.", "Le fichier est prêt."),
    "es": ("El archivo no está listo.", "El archivo está listo."),
    "it": ("Il file non è pronto.", "Il file è pronto."),
    "pt-BR": ("O arquivo não está pronto.", "O arquivo está pronto."),
    "nl": ("Het bestand is niet klaar.", "Het bestand is klaar."),
    "ro": ("Fișierul nu este gata.", "Fișierul este gata."),
    "pl": ("Plik nie jest gotowy.", "Plik jest gotowy."),
    "cs": ("Soubor není připraven.", "Soubor je připraven."),
    "rus_Cyrl": ("Файл не готов.", "Файл готов."),
    "sv": ("Filen är inte klar.", "Filen är klar."),
    "tr": ("Dosya hazır değil.", "Dosya hazır."),
    "zh_CN": ("文件尚未就绪。", "文件已就绪。"),
    "ja": ("ファイルの準備ができていません。", "ファイルの準備ができています。"),
    "ko": ("파일이 준비되지 않았습니다.", "파일이 완성되었습니다."),
}


@pytest.mark.parametrize("language", NEGATION_PAIRS)
def test_find_meaning_violations_compares_negation_in_each_language(language):
    violations = [
        find_meaning_violations(source, target, ("en", language))
        for source in ("The file is not ready.", "The file is ready.")
        for target in NEGATION_PAIRS[language]
    ]
    assert violations == [[], ["lacks a negation"], ["adds a negation"], []]


@pytest.mark.parametrize("language", NEGATION_PAIRS)
def test_worsens_meaning_rejects_removed_negation_with_or_without_languages(language):
    assert worsens_meaning("The file is not ready.", *NEGATION_PAIRS[language], ("en", language))
    assert worsens_meaning("The file is not ready.", *NEGATION_PAIRS[language], UNDECLARED)


@pytest.mark.parametrize(
    "source, target, language",
    [
        ("Invalid name", "Name ist nicht gültig", "de"),
        ("Not valid", "Ungültig", "de"),
        ("Do ~not ask", "N_icht fragen", "de"),
        ("We couldn\\'t sign you in", "Wir konnten Sie nicht anmelden", "de"),
        ("See Regulation No 12", "Siehe Verordnung Nr. 12", "de"),
        ("Keep $no", "$no behalten", "de"),
        ("It has 2,500 rows", "Sie hat 2.500 Zeilen", "de"),
        ("It has 2,500 rows", "Sie hat 2500 Zeilen", "de"),
        ("It has 2,500.75 points", "Sie hat 2’500.75 Punkte", "de-CH"),
        ("It has 2,500.75 points", "Il a 2\u202f500,75 points", "fr"),
        ("It has 2,500 rows", "Tiene 2,500 filas", "es-MX"),
        ("Install version 5.004", "Version 5.004 installieren", "de"),
        ("Ping 192.168.100.200", "192.168.100.200 anpingen", "de"),
        ("Due 3/11/2031", "Fällig am 11.03.2031", "de"),
        ("Due 11 March 2031", "Fällig am 11.03.2031", "de"),
        ("Due 11 March 2031", "2031年3月11日到期", "zh"),
        ("Add 25 rows", "Fünfundzwanzig Zeilen hinzufügen", "de"),
        ("It costs $2.5 billion", "Es kostet 2,5 Mrd. Dollar", "de"),
        ("It costs $5m", "Es kostet 5 Millionen Dollar", "de"),
        ("From 2 to 3 million", "Von 2 Millionen bis 3 Millionen", "de"),
        ("About 3 million users", "大约300万用户", "zh"),
        ("About 3 million users", "Noin 3 miljoonan käyttäjän", "fi"),
        ("In the 1980s", "In den 80er Jahren", "de"),
        ("A rope of 10 feet", "Ein Seil mit 10 Fuß", "de"),
        ("A rope of 10 feet", "Ein Seil mit 3 Metern", "de"),
        ("It is 68 °F", "Es sind 20 °C", "de"),
        ("Pay 40 pounds", "Zahlen Sie 40 £", "de"),
        ("Open until 8 PM", "Bis 20 Uhr geöffnet", "de"),
        ("Open until 8 p.m.", "Bis 8 Uhr abends geöffnet", "de"),
        ("Open until 8 PM", "Bis acht Uhr abends geöffnet", "de"),
        ("Open until 8:15pm", "Ouvert jusqu’à 20 h 15", "fr"),
        ("Open until 8:15 PM", "营业至晚上8点15分", "zh"),
        ("Deliver 3 on Monday", "Liefern Sie 3 am Montag", "de"),
        ("Watch The Lord of the Rings", "Sehen Sie The Lord of the Rings", "de"),
        ('Click "Add to the list" now', "Klicken Sie jetzt auf „Add to the list“", "de"),
        ("Microsoft Word", "Microsoft Word", "de"),
        ("Open the file now", "Open the file now", "en-GB"),
        ("Save it. Then close it.", "Speichern und danach schließen.", "de"),
        ("", "", "de"),
    ],
)
def test_find_meaning_violations_accepts_correct_translation(source, target, language):
    assert find_meaning_violations(source, target, ("en", language)) == []


@pytest.mark.parametrize(
    "source, target, expected",
    [
        ("Empty names are not allowed", "Leere Namen sind erlaubt", ["lacks a negation"]),
        ("Don’t ask", "Fragen", ["lacks a negation"]),
        ("Don't stop. Do not go.", "Halten Sie nicht an. Gehen Sie.", ["lacks a negation"]),
        ("It has 2,500 rows", "Sie hat 2,500 Zeilen", ["lacks the number 2,500", "adds the number 2,500"]),
        ("Set it to -4", "Auf 4 setzen", ["lacks the number -4", "adds the number 4"]),
        ("Over 2 billion", "Über 2 Billionen", ["lacks the number 2 billion", "adds the number 2 Billionen"]),
        ("A rope of 10 feet", "Ein Seil mit 10 Metern", ["has another unit: 10 Metern"]),
        ("A ten-foot rope", "Ein Seil mit zehn Metern", ["has another unit: zehn Metern"]),
        ("It has 90 square feet", "Es hat 90 qm", ["has another unit: 90 qm"]),
        ("Take 5 mg daily", "Täglich 5 g nehmen", ["has another unit: 5 g"]),
        ("Drive at 30 mph", "Mit 30 km/h fahren", ["has another unit: 30 km/h"]),
        ("Pay $40 today", "Heute 40 Euro zahlen", ["has another currency: 40 Euro"]),
        ("Pay $40 today", "Heute 40 € zahlen", ["has another currency: €"]),
        ("Open until 8 PM.", "Bis 8:00 Uhr geöffnet.", ["lacks the time 8 PM"]),
        ("Open from 8 a.m.", "Ab 8 Uhr abends geöffnet", ["lacks the time 8 a.m."]),
        ("Close the lid. npm will restart it.", "Schließen Sie den Deckel.", ["seems to lack part of the source"]),
        ("Insert disc", "Insert disc", ["is the same as the source"]),
        ("CLOSE THE LID", "CLOSE THE LID", ["is the same as the source"]),
        ("Run it to start the job", "Führen Sie es aus to start the job", ["has untranslated text: to start the job"]),
        ("Open the file and the folder", "Ouvrez le fichier et le dossier", ["seems to be in another language: fr"]),
        ("Open your file", "请打开您的文件", ["seems to be in another language: zh"]),
    ],
)
def test_find_meaning_violations_names_damage(source, target, expected):
    assert find_meaning_violations(source, target, EN_DE) == expected


@pytest.mark.parametrize("languages", [UNDECLARED, ("en", None), (None, "de"), ("en", "tlh"), ("??", "x" * 500)])
def test_find_meaning_violations_checks_only_digits_for_unknown_language(languages):
    source = "Don't buy 2,500 units at 8 PM"
    assert find_meaning_violations(source, "Um 20 Uhr 2.500 Stück kaufen", languages) == []
    assert find_meaning_violations(source, "Um 20 Uhr viele Stücke kaufen", languages) == ["lacks the number 2,500"]


@pytest.mark.parametrize("languages", [EN_DE, UNDECLARED])
@pytest.mark.parametrize(
    "source, mt, edited",
    [
        ("Print it", "Drucken", "Nicht drucken"),
        ("Invalid name", "Name nicht gültig", "Name gültig"),
        ("The name is invalid", "Der Name ist ungültig", "Der Name ist gültig"),
        ("Pay $4,100", "Zahlen Sie 4.100 $", "Zahlen Sie 4,100 $"),
        ("Pay $4,100", "Zahlen Sie 4.100 $", "Zahlen Sie 4.100"),
        ("Use Python 3.10", "Nutzen Sie Python 3.10", "Nutzen Sie Python 3.1"),
        ("Due 3/11/2031", "Fällig am 11.03.2031", "Fällig am 03.11.2031"),
        ("Due 11 March 2031", "Fällig am 11.03.2031", "Fällig am 03.11.2031"),
        ("Walk for 50 yards", "Gehen Sie 50 Yards", "Gehen Sie 50 Meter"),
        ("Wait for 5 minutes", "Warten Sie 5 Minuten", "Warten Sie 5"),
        ("Select the three files", "Wählen Sie die drei Dateien", "Wählen Sie die vier Dateien"),
        ("It opens at 8 PM", "Es öffnet um 20 Uhr", "Es öffnet um 8 Uhr"),
        ("Save the work. Wait.", "Sichern Sie die Arbeit. Warten.", "Sichern Sie die Arbeit."),
        ("Insert disc", "CD einlegen", "Insert disc"),
        ("Open the drawer", "Öffnen Sie die Schublade", "Öffnen Sie die drawer"),
    ],
)
def test_worsens_meaning_rejects_harmful_edit(source, mt, edited, languages):
    assert worsens_meaning(source, mt, edited, languages)


@pytest.mark.parametrize(
    "source, mt, edited",
    [
        ("Don't print", "Drucken", "Nicht drucken"),
        ("Print it", "Nicht drucken", "Drucken"),
        ("There is no file", "Es gibt nicht Datei", "Es gibt keine Datei"),
        ("Pay $4,100", "Zahlen Sie $4,100", "Zahlen Sie 4.100 $"),
        ("Add 12 rows", "2 Zeilen hinzufügen", "12 Zeilen hinzufügen"),
        ("Walk 50 yards", "Gehen Sie 50 Meter", "Gehen Sie 50 Yards"),
        ("It opens at 8 PM", "Es öffnet um 8 PM", "Es öffnet um 20 Uhr"),
        ("Start the Explorer", "Starten Sie den Forscher", "Starten Sie den Explorer"),
        ("Add 12 rows", "2 Reihen hinzufügen", "2 Zeilen hinzufügen"),
    ],
)
def test_worsens_meaning_allows_correction(source, mt, edited):
    assert not worsens_meaning(source, mt, edited, EN_DE)


@pytest.mark.parametrize(
    "source, target, language, expected",
    [
        ("Up to 2,097,152 rows", "Bis 2 097,152 Zeilen", "de", "Bis 2.097.152 Zeilen"),
        ("Up to 2,097,152 rows", "Bis 2,097,152 Zeilen", "de", "Bis 2.097.152 Zeilen"),
        ("<b>2,500</b> of {0} rows", "<b>2,500</b> von {0} Zeilen", "de", "<b>2.500</b> von {0} Zeilen"),
        ("Up to 2,500 rows", "Jusqu’à 2,500 lignes", "fr", "Jusqu’à 2\u202f500 lignes"),
        ("Take 1.5 mg", "1.5 mg nehmen", "de", "1,5 mg nehmen"),
        ("Take 1.5 mg", "15 mg nehmen", "de", "1,5 mg nehmen"),
        ("From 8 PM to 12:15 AM", "Von 8:00 Uhr bis 12.15 Uhr", "de", "Von 20:00 Uhr bis 0:15 Uhr"),
        ("Until 10 PM", "Bis 10 Uhr", "de", "Bis 22 Uhr"),
    ],
)
def test_repair_numbers_restores_value(source, target, language, expected):
    assert repair_numbers(source, target, ("en", language)) == expected


@pytest.mark.parametrize(
    "source, target, languages",
    [
        ("Use Python 3.5", "Python 3.5 nutzen", EN_DE),
        ("Install version 5.004", "Version 5.004 installieren", EN_DE),
        ("Ping 192.168.100.200", "192.168.100.200 anpingen", EN_DE),
        ("Up to 2,500 rows", "Bis 2500 Zeilen", EN_DE),
        ("Up to 2,500 rows", "Bis 2.600 Zeilen", EN_DE),
        ("Over 2.5 billion", "Über 2,5 Billionen", EN_DE),
        ("Until 10 PM", "Bis 10 Uhr abends", EN_DE),
        ("Up to 2,097,152 rows", "Bis 2 097,152 Zeilen", UNDECLARED),
    ],
)
def test_repair_numbers_keeps_what_no_rule_repairs(source, target, languages):
    assert repair_numbers(source, target, languages) == target


@pytest.mark.parametrize("digits", ["9" * 5000, "٣" * 40, "1." * 100 + "1"])
def test_find_meaning_violations_compares_very_long_number_by_digits(digits):
    assert find_meaning_violations(f"Key {digits}", f"Wert {digits}", EN_DE) == []
    assert len(find_meaning_violations(f"Key {digits}", f"Wert {digits}7", EN_DE)) >= 1


def test_language_tables_list_every_number_word():
    counts = {len(split_entries(language.table["number_words"])) for language in get_all_language_data()}
    assert counts == {30}


def test_language_tables_name_only_known_units():
    table = load_table("units.yaml")
    used_units = {unit for language in get_all_language_data() for unit in language.table["unit_names"]}
    assert used_units <= {*table["units"], *table["currencies"]}
