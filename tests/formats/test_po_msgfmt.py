"""Differential tests of the gettext reader and writer against `msgfmt`.

Set `EVALMT_ALL_CATALOGS=1` to check every installed catalog instead of a sample.
"""

import os
import random
from pathlib import Path

import pytest

from hf_evalmt.formats.po.entry import create_field
from hf_evalmt.formats.po.format_strings import repair_format_string
from hf_evalmt.formats.po.parser import parse_catalog, parse_compiled_catalog
from hf_evalmt.inference.document_job import TRANSLATE_TASK
from tests.support.bilingual_files import (
    PO_HEADER,
    create_result,
    read_translations,
    run_gettext,
    run_msgfmt,
    write_results,
)

DIRECTIVES_BY_KIND = {
    "c": "%s %d %'d %<PRIu64> %m %Lf %Id %*d %.2f %1$s %2$d %zu",
    "objc": "%@ %d %s %1$@ %2$d",
    "python": "%s %d %(a-b)s %(c.d)r %(n)d %*d %ld",
    "python-brace": "{a} {0} {size:{width}} {user!r} {size:.{digits}f} {a.b} {a:>3}",
    "java": "{0} {1} ''{0}'' {1,number,integer} '{' {0,choice,0#no|1#one|1<{0}}",
    "java-printf": "%s %tY %,d %n %<s %1$s %2$d",
    "csharp": "{0} {1} {0:N2} {1,-10} {2}",
    "javascript": "%s %d %j %1$s %2$d",
    "scheme": "~a ~s ~d ~:p ~% ~10,'0d",
    "lisp": "~A ~S ~D ~& ~{~A~^,~} ~:[a~;b~]",
    "elisp": "%s %S %d %1$s %2$d",
    "librep": "%s %S %d %^5d",
    "ruby": "%s %d %<name>s %<count>d %{name} %5<n>d %1$s %2$d",
    "sh": "$USER ${name} $count",
    "awk": "%s %d %*d %1$s %2$d",
    "lua": "%s %q %d",
    "object-pascal": "%s %d %0:s %1:d %*d",
    "smalltalk": "%1 %2 %3",
    "qt": "%1 %2 %L2 %10",
    "qt-plural": "%n %Ln",
    "kde": "%1 %2 %3",
    "kde-kuit": "%1 %2 <filename>%1</filename> <nl/> &amp;",
    "boost": "%1% %2% %|1$s| %|2$d| %s %d %|5d| %1$s",
    "tcl": "%s %d %ld %1$s %2$d",
    "perl": "%s %d %vd %1$s %2$d",
    "perl-brace": "{file} {user} {n}",
    "php": "%s %d %'010d %b %1$s %2$d",
    "gcc-internal": "%s %qs %qD %<auto%> %d %m %.*s %wd",
    "gfc-internal": "%s %d %L %C %ld",
    "ycp": "%1 %2 %3",
}
NOISE = [*"%{}~$'<>&|\\\"\n#,:1sdé", "%%", "{{", "}}", "''", " % ", "&x;", "\a", "\x1b", " and "]
PLURAL_RULES = [
    "nplurals=2; plural=(n != 1);",
    "nplurals=1; plural=0;",
    "nplurals=2; plural=(n > 1);",
    "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2);;",
]
COMMENT_LINES = ["#TODO", "# note", "#. code", "#: a.c:1", "#,no-wrap", "#, fuzzy", "#,", "#= x", "#! fuzzy", "#", ""]
STRING_CONTENTS = ["a", "ü", " ", "\\a", "\\033", "\\x21 ", "\\303\\266", '\\"', "\\\\", "\\\n", "x\\ny", "#", "\\t"]
SAMPLED_CATALOG_COUNT = 12
MAX_SAMPLED_CATALOG_BYTES = 40_000


def format_field(keyword, value):
    return create_field(keyword, value, "\n").text + "\n"


def mutate_text(generator, text):
    """Return `text` with the errors of a translation model: moved, lost, repeated and inserted tokens."""
    words = text.split(" ")
    for _ in range(generator.randrange(3)):
        index = generator.randrange(len(words))
        match generator.randrange(5):
            case 0:
                generator.shuffle(words)
            case 1:
                words[index] = "x"
            case 2:
                words.append(words[index])
            case _:
                offset = generator.randint(0, len(words[index]))
                words[index] = words[index][:offset] + generator.choice(NOISE) + words[index][offset:]
    return " ".join(words)


def generate_format_entries(generator, entry_count):
    for index in range(entry_count):
        kind, directives = generator.choice(list(DIRECTIVES_BY_KIND.items()))
        words = ["a", *generator.choices(directives.split(), k=generator.randrange(4)), "b"]
        entry = f'#, {kind}-format\nmsgctxt "{index}"\n'
        if generator.random() < 0.5:
            yield entry + format_field("msgid", " ".join(words)) + 'msgstr ""\n'
            continue
        singular_words = [word for word in words if word.isalpha() or generator.random() < 0.6]
        entry += format_field("msgid", " ".join(singular_words)) + format_field("msgid_plural", " ".join(words))
        yield entry + 'msgstr[0] ""\nmsgstr[1] ""\n'


def generate_syntax_entries(generator, entry_count):
    def generate_strings():
        strings = ("".join(generator.choices(STRING_CONTENTS, k=3)) for _ in range(generator.randint(1, 3)))
        return "".join(generator.choice(["", " ", "\n", "\n\n\t"]) + f'"{string}"' for string in strings)

    for index in range(entry_count):
        comments = generator.choices(COMMENT_LINES, k=generator.randrange(4))
        comments += generator.choice([[], ['#| msgid "old"']])
        if generator.random() < 0.1:
            yield f'#~| msgid "old"\n#~ msgid "obsolete {index}"\n#~ msgstr ""\n#~ "x"\n'
            continue
        fields = [f'msgid "{index}"{generate_strings()}']
        if generator.random() < 0.3:
            fields += ['msgid_plural"p"', f"msgstr [ 0 ]{generate_strings()}", f"msgstr[1]{generate_strings()}"]
        else:
            fields.append("msgstr" + generator.choice([' ""', generate_strings()]))
        body = generator.choice(["\n", " ", "\n  "]).join(fields)
        yield "".join(f"{comment}\n" for comment in comments) + body + generator.choice(["\n", "\n\n", " ", " \n"])


def list_messages(catalog, include_fuzzy=True):
    """Return the messages that `msgfmt` compiles, except those that a `.mo` file stores as system-dependent strings."""
    return {
        (*entry.key, entry.msgid_plural): entry.translations
        for entry in catalog.entries
        if entry.msgid and entry.translations[0] and not entry.is_obsolete and (include_fuzzy or not entry.is_fuzzy)
        if not any(marker in text for text in (entry.msgid, *entry.translations) for marker in ("<PRI", "%I"))
    }


def compile_messages(content, *flags):
    return list_messages(parse_compiled_catalog(run_msgfmt(content, *flags), "x.mo"))


@pytest.mark.parametrize("seed", range(len(PLURAL_RULES)))
def test_po_writer_output_passes_msgfmt_for_every_format_kind(write_file, seed):
    generator = random.Random(seed)
    header = PO_HEADER.replace(PLURAL_RULES[0], PLURAL_RULES[seed % len(PLURAL_RULES)])
    entry_count = 900
    path = write_file("de.pot", header + "\n".join(generate_format_entries(generator, entry_count)))
    output_path = write_results(
        path, lambda segment: create_result(mutate_text(generator, segment.source)), TRANSLATE_TASK
    )
    assert len(compile_messages(output_path.read_bytes(), "--use-fuzzy")) > entry_count / 3
    assert compile_messages(output_path.read_bytes()) == {}


@pytest.mark.parametrize("kind", DIRECTIVES_BY_KIND)
def test_repair_format_string_accepts_translated_words_around_directives(kind):
    for directive in DIRECTIVES_BY_KIND[kind].split():
        text = f"Datei {directive} öffnen"
        assert repair_format_string(f"Open {directive} now", text, [f"{kind}-format"]) == text


@pytest.mark.parametrize("seed", range(3))
def test_po_reader_and_writer_agree_with_msgfmt_on_any_syntax(write_file, seed):
    generator = random.Random(seed)
    content = (PO_HEADER + "".join(generate_syntax_entries(generator, 200))).encode()
    catalog = parse_catalog(content, "de.po")
    assert catalog.serialize() == content
    assert list_messages(catalog) == compile_messages(content, "--use-fuzzy")
    assert list_messages(catalog, include_fuzzy=False) == compile_messages(content)
    path = write_file("de.po", content)
    output_path = write_results(path, lambda segment: create_result("neu\a", ["ends in \\"], 1.0), TRANSLATE_TASK)
    assert compile_messages(output_path.read_bytes()) == compile_messages(content)
    expected = {msgid: [text or "neu\a" for text in texts] for msgid, texts in read_translations(path).items()}
    compiled_messages = compile_messages(output_path.read_bytes(), "--use-fuzzy")
    assert {key[1]: texts for key, texts in compiled_messages.items()} == expected
    output_text = output_path.read_text()
    assert all(entry.text in output_text for entry in catalog.entries if all(entry.translations))


def verify_installed_catalog(compiled_path, path):
    """Check reading and writing on one catalog. Return False if `msgfmt -c` rejects it, which limits the check."""
    content = run_gettext("msgunfmt", "--force-po", compiled_path).stdout
    catalog = parse_catalog(content, str(compiled_path))
    assert catalog.serialize() == content, compiled_path
    compiled_catalog = parse_compiled_catalog(compiled_path.read_bytes(), str(compiled_path))
    assert list_messages(compiled_catalog).items() <= list_messages(catalog).items(), compiled_path
    if run_gettext("msgfmt", "-c", "-o", "-", "-", content=content).returncode:
        return False
    path.write_bytes(content)
    generator = random.Random(0)

    def edit_segment(segment):
        return create_result(mutate_text(generator, segment.target), needs_review=False)

    run_msgfmt(write_results(path, edit_segment, include_translated=True).read_bytes(), "--use-fuzzy")
    return True


def test_installed_catalogs_round_trip_and_pass_msgfmt(tmp_path):
    paths = sorted(path for directory in ("locale", "vim") for path in Path("/usr/share", directory).rglob("*.mo"))
    if not os.environ.get("EVALMT_ALL_CATALOGS"):
        paths = [path for path in paths if path.stat().st_size < MAX_SAMPLED_CATALOG_BYTES]
        paths = random.Random(0).sample(paths, min(len(paths), SAMPLED_CATALOG_COUNT))
    if not paths:
        pytest.skip("no catalog is installed")
    assert sum(verify_installed_catalog(path, tmp_path / "x.po") for path in paths) > len(paths) / 2
