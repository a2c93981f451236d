import pytest

from hf_evalmt.text.masking.masked_sentence import MaskedSentence
from hf_evalmt.text.masking.policy import Glossary, MaskingPolicy
from hf_evalmt.text.masking.spans import Tag, match_tags
from hf_evalmt.text.sentence_alignment import SentenceAlignment, build_training_rows
from hf_evalmt.text.sentence_splitting import flatten_sentences, split_sentences

LATIN_POLICY = MaskingPolicy(Glossary(["Acme Cloud"]), lambda character: character < "\xb0")
VALUES = [
    r"{0}",
    r"{count}",
    r"{{name}}",
    r"${name}",
    r"%{data}",
    r"{}",
    r"{:>5}",
    r"%s",
    r"%5.2f",
    r"%1$d",
    r"%(user)s",
    r"%1",
    r"%%",
    r"%lld",
    r"%@",
    r"%PRODUCTNAME",
    r"%MOD1",
    r"%Name",
    r"$(ARG1)",
    r"$name$",
    r"$1",
    r"$HOME",
    r"%account%",
    r":date",
    r"%#@files@",
    r"#object#",
    r"#",
    r"&amp;",
    r"&#160;",
    r"<x1/>",
    r"<PATH>",
    r"<code>a.b()</code>",
    r"<!--note-->",
    r"`rm`",
    r"https://example.org/a_b?x=1&y=2",
    r"www.example.org",
    r"a.b@example.org",
    r"C:\Users\Public",
    r"\\server\share",
    r"/usr/bin",
    r"~/notes.txt",
    r"src/main.py",
    r"report.pdf",
    r"*.odt",
    r"--force",
    r"@anna",
    r"user_name",
    r"MAX_SIZE",
    r"AT&T",
    r"X10",
    r"Łukasz",
    r"m²",
    r"Acme™",
    r"設定",
    r"🎂",
]


@pytest.mark.parametrize("value", [*VALUES, r"C:\Program Files\App", "Acme Cloud", '<img src="a>b">'])
def test_masked_sentence_replaces_value_with_one_sentinel(value):
    sentence = MaskedSentence(f"Send {value} to them.", LATIN_POLICY)
    assert sentence.masked_text == "Send X10 to them."
    assert sentence.unmask_text("An sie X10.") == f"An sie {value}."


@pytest.mark.parametrize(
    "text",
    ["It costs $1,299.50 or 5% more.", "eine 5%ige Lösung", "Cut & paste, e.g. and/or at 3:30.", "a &quot; b &apos;s"],
)
def test_masked_sentence_leaves_prose_unchanged(text):
    assert MaskedSentence(text, MaskingPolicy()).masked_text == text


@pytest.mark.parametrize(
    "text, expected",
    [
        ("<i>Click <b>Save</b>,  then wait.</i>", "Click Save, then wait."),
        ("Pre&view", "Preview"),
        ("_Save", "Save"),
        ("~Open", "Open"),
        ("Mo_re...", "More..."),
        ("Page num_ber", "Page number"),
        ("P_DF", "PDF"),
        ("Invalid file_name", "Invalid X10"),
        ("Series%NUMBER", "Series X10"),
        ("%s of %s, {0} and {0}", "X10 of X11, X12 and X12"),
        ("Use %A_B %C_D now", "Use X10 now"),
        ("🎂 Enjoy it…", "Enjoy it"),
        ("Don&#39;t go", "Don't go"),
        ("Ask Plzen\u030c now", "Ask X10 now"),
        ("Acme Clouds", "Acme Clouds"),
    ],
)
def test_masked_sentence_builds_model_input(text, expected):
    assert MaskedSentence(text, LATIN_POLICY).masked_text == expected


@pytest.mark.parametrize(
    "text, language, expected",
    [
        ("Save it.  Ask Dr. Lee, e.g. now!\n\nBye", "en", ["Save it.", "Ask Dr. Lee, e.g. now!", "Bye"]),
        (
            "Name:\tOne\\nTwo<br>Three<br1/>Four\u2028Five\rSix",
            "en",
            ["Name:", "One", "Two", "Three", "Four", "Five", "Six"],
        ),
        ("<p><b>One.</b> <i>Two</i> three.</p>", "en", ["<b>One.</b>", "<i>Two</i> three."]),
        ("Öffne a.txt am 3. Mai. Danke!", "de", ["Öffne a.txt am 3. Mai.", "Danke!"]),
        ("你好。谢谢！", "zh", ["你好。", "谢谢！"]),
        ("Save it. do not wait. macOS will ask.", "en", ["Save it.", "do not wait.", "macOS will ask."]),
        ("Sichere es. trenne es nicht.", "de", ["Sichere es.", "trenne es nicht."]),
        ("Add approx. ten files, etc. and wait.", "en", ["Add approx. ten files, etc. and wait."]),
        ("a man walks . a dog runs .", None, ["a man walks .", "a dog runs ."]),
        (
            "See {n, plural, one {A. B} other {Go. Now}}",
            "en",
            ["See {n, plural, one {A. B} other {Go. Now}}", "A. B", "Go.", "Now"],
        ),
    ],
)
def test_split_sentences_excludes_layout(text, language, expected):
    assert [sentence.text for sentence in flatten_sentences(split_sentences(text, language))] == expected


@pytest.mark.parametrize(
    "source, mt, expected",
    [
        ("Thanks! It has shipped.", "Danke! Es ist weg.", [("Thanks!", "Danke!"), ("It has shipped.", "Es ist weg.")]),
        (
            "Wait here. Then open the file. Close the window when you have finished.",
            "Warte hier und öffne die Datei. Schließe das Fenster, wenn du fertig bist.",
            [
                ("Wait here. Then open the file.", "Warte hier und öffne die Datei."),
                ("Close the window when you have finished.", "Schließe das Fenster, wenn du fertig bist."),
            ],
        ),
        ("Wait, then open it.", "Warte. Öffne es.", [("Wait, then open it.", "Warte. Öffne es.")]),
        ("{a} sent {b}", "{b} kam von {a}", [("X10 sent X11", "X11 kam von X10")]),
    ],
)
def test_sentence_alignment_pairs_mt_with_source(source, mt, expected):
    alignment = SentenceAlignment(source, mt, ("en", "de"), MaskingPolicy())
    actual = [(masked_source.masked_text, unit.sentence.masked_text) for masked_source, unit in alignment.pairs]
    assert actual == expected


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["_Open %s. Wait.", "%s _öffnen. Warte."], [["Open X10.", "X10 öffnen."], ["Wait.", "Warte."]]),
        (["Go <b>now</b>.\nOK?", "Geh <b>jetzt</b>, ja?"], [["Go now. OK?", "Geh jetzt, ja?"]]),
        (["Use %APP", "Nutze es"], [["Use %APP", "Nutze es"]]),
        (["<x1/> left", "<x1/> links", "noch <x1/>"], [["X10 left", "X10 links", "noch X10"]]),
        (["-", "–"], [["-", "–"]]),
    ],
)
def test_build_training_rows_matches_inference_input(texts, expected):
    assert build_training_rows(texts, ["en", "de", "de"][: len(texts)], MaskingPolicy()) == expected


def test_glossary_matches_longest_term_at_word_boundaries():
    glossary = Glossary([f"Term {number}" for number in range(50_000)] + ["Term 7 Pro", " C++ ", "云盘", ""])
    assert glossary.find_terms("Term 7 Pro, Term 7x, Term 49999, term 1, C++ 我的云盘") == [
        "Term 7 Pro",
        "Term 49999",
        "C++",
        "云盘",
    ]


@pytest.mark.parametrize(
    "markup, expected",
    [
        ("a b /b /a", {2: 1, 3: 0}),
        ("a a /a", {2: 1}),
        ("/a a", {}),
        ("a b /a /b", {2: 0}),
        ("a b! /a /b /a", {3: 1, 4: 0}),
        ("a! b /a /b", {2: 0}),
    ],
)
def test_match_tags_returns_nested_pairs(markup, expected):
    """`/a` closes `a`, and `a!` is a barrier."""
    tags = [Tag(tag.strip("/!"), not tag.startswith("/"), is_barrier=tag.endswith("!")) for tag in markup.split()]
    assert match_tags(tags) == expected


def test_masked_sentence_composes_combining_accents():
    assert (
        MaskedSentence(
            "O\u0308ffne das Menu\u0308", MaskingPolicy(is_in_vocabulary="Öffne das Menü".__contains__)
        ).masked_text
        == "Öffne das Menü"
    )
