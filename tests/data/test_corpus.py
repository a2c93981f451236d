import gzip
import json
from pathlib import Path

import datasets
import pytest

from hf_evalmt import InputError, load_corpus
from hf_evalmt.formats.plain_text import read_lines

ROWS = [("NA", "null", "007"), ('"open quote', "=1+1", "ü;,")]
RECORDS = [dict(zip(("src", "mt", "pe"), row, strict=True)) for row in ROWS]


def load_rows(corpus, task="post-editing", *languages):
    return [tuple(row.values()) for row in load_corpus(corpus, task, *languages).remove_columns("line")]


@pytest.mark.parametrize(
    "name, content",
    [
        ("clean", "a\rb\nc\u2028d\n\x0c\x85\n".encode()),
        ("crlf", "a\rb\r\nc\u2028d\r\n\x0c\x85\r\n".encode()),
        ("bom", "\ufeffa\rb\nc\u2028d\n\x0c\x85".encode()),
        ("zipped.gz", gzip.compress("a\rb\nc\u2028d\n\x0c\x85\n".encode())),
    ],
)
def test_read_lines_splits_only_at_line_feeds(write_file, name, content):
    assert list(read_lines(write_file(name, content))) == ["a\rb", "c\u2028d", "\x0c\x85"]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("latin", b"ok\nMa\xdf\n", "latin, line 2: not UTF-8"),
        ("wide", "ok\n".encode("utf-16"), "wide, line 1: not UTF-8"),
        ("wide", "ok\nok\n".encode("utf-16-le"), "wide, line 1: not UTF-8"),
        ("mac", b"one\rtwo\rthree\r", "mac: its lines end in carriage returns"),
        ("cut.gz", gzip.compress(b"ok\n" * 999)[:-9], "cut.gz: .*ended before"),
        ("long", b"ok\n" + b"x" * 2**21, "long, line 2: longer than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_lines_reports_unreadable_file(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        list(read_lines(write_file(name, content)))


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.tsv", 'src\tmt\tpe\nNA\tnull\t007\n"open quote\t=1+1\tü;,\n'),
        ("sheet.TSV", 'src\tmt\tpe\t\r\nNA\tnull\t007\t\r\n\t\t\t\r\n"""open quote"\t=1+1\tü;,\t\r\n'),
        ("a.csv", 'id,pe,mt,src\n1,007,null,NA\n\n2,"ü;,",=1+1,"""open quote"\n'),
        ("semicolons.csv", '\ufeff"Source ";"MT";"post-edit"\r\nNA;null;007\r\n;;\r\n"""open quote";=1+1;"ü;,"'),
        ("quoted.tsv", '"src"\t"mt"\t"pe"\n"NA"\t"null"\t"007"\n"""open quote"\t"=1+1"\t"ü;,"\n'),
        ("spaced.csv", 'src, mt, pe\nNA, null, 007\n"""open quote", =1+1, "ü;,"\n'),
        ("title.csv", 'My corpus, part 2\n\nsrc;mt;pe\nNA;null;007\n"""open quote";=1+1;"ü;,"\n'),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_load_corpus_reads_table_dialects(write_file, name, content):
    assert load_rows(write_file(name, content)) == ROWS


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", "My corpus\nsrc,mt,ref\na,b,c\n", "line 2: expected the header, but it has no column named pe"),
        ("a.csv", "src,mt,pe,note\nYes, please,Ja,Ja!,\n", "line 2: 5 cells under a header of 4"),
        ("a.jsonl", "[" * 99_999, "line 1: .*nested too deeply"),
        ("a.ndjson", "{}", "the .ndjson format is not handled; use .jsonl"),
        ("a.csv", 'src,mt,pe\n"open,b,c\nd,e,f\n', "line 2: broken CSV quoting"),
        ("a.tsv", "src\tmt\tpe\na\tb\tc\td\n", "line 2: 4 cells under a header of 3"),
        ("a.tsv", "src\tmt\tpe\na\tb\n", "line 2: 2 cells"),
        ("a.tsv", "src\tSRC\tmt\tpe\na\tb\tc\td\n", "two columns are named src"),
        ("a.tsv", "src\tmt\tpe\n", "holds no rows"),
        ("a.jsonl", '{"src": "a", "mt": 7, "pe": "c"}', "line 1: mt is 7, which is not text"),
        ("a.jsonl", '{"src": "a", "mt": "b"}', "line 1: no column named pe"),
        ("a.jsonl", "[\n{}]", "line 1: not one JSON object a line"),
        ("a.parquet", "text", "a.parquet"),
        ("a.txt", "text", "found no file .*a.txt.src"),
    ],
    ids=lambda value: value[:30],
)
def test_load_corpus_reports_malformed_table(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        load_rows(write_file(name, content))


def test_load_corpus_reads_nested_translation_column(tmp_path, monkeypatch):
    (tmp_path / "pairs").mkdir()
    datasets.Dataset.from_list([{"translation": {"de": "Ja", "en": "Yes"}}]).to_parquet(
        tmp_path / "pairs/train.parquet"
    )
    monkeypatch.chdir(tmp_path)
    for name in ("pairs/train.parquet", "pairs@train"):
        assert load_rows(name, "translation", "en", "de") == [("Yes", "Ja")]


def test_load_corpus_reports_unequal_line_counts(write_file, tmp_path):
    for suffix, count in {"src": 3, "mt": 3, "pe": 4}.items():
        write_file(f"c.{suffix}", "x\n" * count)
    with pytest.raises(InputError, match=r"c.src has 3, .*c.mt has 3, .*c.pe has 4"):
        load_rows(tmp_path / "c")


def test_corpus_cache_is_reused_until_content_changes(write_file):
    path = write_file("c.tsv", "src\ttgt\na\tb\n")
    cache_files = load_corpus(path, "translation").cache_files
    assert len(cache_files) == 1
    assert load_corpus(path, "translation").cache_files == cache_files
    assert load_rows(write_file("c.tsv", "src\ttgt\na\tc\n"), "translation") == [("a", "c")]


def test_corpus_cache_and_derived_files_are_private(write_file):
    corpus = load_corpus(write_file("c.tsv", "src\ttgt\nsecret\tgeheim\n"), "translation")
    for dataset in (corpus, corpus.map(lambda row: {"copy": row["src"]})):
        cache_root = datasets.config.HF_DATASETS_CACHE
        subdirectory_name = Path(dataset.cache_files[0]["filename"]).relative_to(cache_root).parts[0]
        assert (cache_root / subdirectory_name).stat().st_mode & 0o777 == 0o700


def test_load_corpus_rejects_dataset_script_in_one_line(write_file, tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    write_file("old/old.py", "raise SystemExit")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"\Aold@train: .*script.*\Z"):
        load_rows("old@train")


@pytest.mark.parametrize(
    "name, language, row_count",
    [("news/newstest2009", "de", 2525), ("news/europarl-enro", "ro", 10000), ("multi30k/train", "de", 29000)],
)
def test_load_corpus_keeps_real_files_line_aligned(data_directory, name, language, row_count):
    corpus = load_corpus(data_directory / name, "translation", "en", language)
    assert len(corpus) == row_count
    target_text = "".join(f"{text}\n" for text in corpus[:]["tgt"])
    assert target_text.encode() == (data_directory / f"{name}.{language}").read_bytes()
