"""Every command that reads text, and its Python entry point, on short strings, long sentences and paragraphs."""

import json
import tempfile
import time
from pathlib import Path

from ..harness import get_data_path, read_data_lines
from .commands import print_timing, time_command

WORD_COUNT = 1000  # of each kind of text
SENTENCES_PER_PARAGRAPH = 6


def _iterate_text_types():
    """About `WORDS` source words of (source, target) pairs of each kind."""
    news = list(zip(read_data_lines("news/newstest2013.en"), read_data_lines("news/newstest2013.de"), strict=True))
    groups = (news[index : index + SENTENCES_PER_PARAGRAPH] for index in range(0, len(news), SENTENCES_PER_PARAGRAPH))
    text_types = {
        "short strings": (
            (row["en"], row["de"]) for row in map(json.loads, read_data_lines("software-en-de/dev.jsonl"))
        ),
        "long sentences": (pair for pair in news if len(pair[0].split()) >= 30),
        "paragraphs": (tuple(map(" ".join, zip(*group, strict=True))) for group in groups),
    }
    for text_type, pairs in text_types.items():
        selected, word_count = [], 0
        for pair in pairs:
            if word_count < WORD_COUNT and "\n" not in "".join(pair):
                selected.append(pair)
                word_count += len(pair[0].split())
        yield text_type, *map(list, zip(*selected, strict=True))


def _write_lines(path, texts):
    path.write_text("".join(f"{text}\n" for text in texts), "utf-8")
    return path


def _time_call(function, *arguments, clock=time.perf_counter):
    start = clock()
    function(*arguments)
    return clock() - start


def measure_score_against_translate(translator, post_editor):
    """CPU seconds in Python, after one warm-up call of each model."""
    from hf_evalmt import Scorer, Translator

    languages = ("en", "de")
    beam_search, greedy_search = (Translator(translator, languages=languages, num_beams=count) for count in (4, 1))
    calls = {
        "translate, 4 beams": lambda sources, _: beam_search(sources),
        "translate, greedy": lambda sources, _: greedy_search(sources),
        "score, translator": Scorer(translator, languages=languages),
        "score, post-editor": Scorer(post_editor),
    }
    text_types = list(_iterate_text_types())
    print(f"\n{'score against translate':<24}" + "".join(f"{text_type:>16}" for text_type, *_ in text_types))
    for name, call in calls.items():
        call(["Open the file."], ["Öffnen Sie die Datei."])
        seconds = (_time_call(call, *texts, clock=time.process_time) for _, *texts in text_types)
        print(f"  {name:<22}" + "".join(f"{value:16.2f}" for value in seconds), flush=True)


def measure_entry_points(translator, post_editor):
    """The `mt` is the target with synthetic errors. Python's seconds leave out loading the model."""
    from hf_evalmt import PostEditor, Scorer, Translator, score_corpus

    translate, edit, score = Translator(translator), PostEditor(post_editor, num_beams=1), Scorer(translator)
    for text_type, sources, targets in _iterate_text_types():
        print(f"\n{len(sources)} {text_type}: the command's seconds, and Python's")
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            src, ref = _write_lines(directory / "text.en", sources), _write_lines(directory / "text.de", targets)
            synthesize = ["synthesize", "--data", directory / "text", "--source_lang", "en", "--target_lang", "de"]
            noise = time_command(
                *synthesize, "--like", get_data_path("wmt-ape-en-de/dev"), "--output", directory / "noisy.jsonl"
            )
            mts = [json.loads(line)["mt"] for line in (directory / "noisy.jsonl").read_bytes().splitlines()]
            mt = _write_lines(directory / "text.mt", mts)
            print(f"  {'synthesize --like':<20}{noise[0]:8.2f}")
            print(f"  {'synthesize --model':<20}{time_command(*synthesize, '--model', translator)[0]:8.2f}")
            for argv, call in (
                (["translate", translator, "--input", src], (translate, sources)),
                (["post-edit", post_editor, "--src", src, "--mt", mt, "--num_beams", 1], (edit, sources, mts)),
                (["score", translator, "--src", src, "--hyp", mt], (score, sources, mts)),
                (["evaluate", "--hyp", mt, "--ref", ref], (score_corpus, mts, [targets])),
            ):
                print(f"  {argv[0]:<20}{time_command(*argv)[0]:8.2f}{_time_call(*call):8.2f}", flush=True)
    measure_score_against_translate(translator, post_editor)


def measure_post_edit_startup(post_editor):
    with tempfile.TemporaryDirectory() as name:
        src, mt = (
            _write_lines(Path(name, side), read_data_lines(f"wmt-ape-en-de/dev.{side}")[:1]) for side in ("src", "mt")
        )
        print_timing("export a post-editor, as its first use does", time_command("export", post_editor, "exported"))
        argv = ["post-edit", post_editor, "--src", src, "--mt", mt]
        time_command(*argv)
        print_timing("post-edit, one line, repeated", time_command(*argv, repeats=3))
