"""Properties that hold for any model output. Expected values come from how each input was generated."""

import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from hf_evalmt.text.masking.policy import Glossary, MaskingPolicy
from tests.support.text_stubs import post_edit_with_stub, translate_with_stub

TERM = "Acme Pro"
UNKNOWN_WORDS = ["Łukasz", "🎂"]
MOVABLE_VALUES = ["{0}", "{{name}}", "%1$s", "%APP", "$(ARG1)", "<x7/>", "https://example.org/a", *UNKNOWN_WORDS, TERM]
POSITIONAL_VALUES = ["%s", "%d"]
NUMBERS = ["17", "0,25"]
WORDS = ["open", "Datei", "the", "Save", "ein"]
INVALID_TOKENS = ["X10", "X11", "X12", "<b>", "</b>", "<g1>", "\n", "\ufffd", "~x", "{", "99"]
NOISE_TOKENS = [*MOVABLE_VALUES, *POSITIONAL_VALUES, *NUMBERS, *WORDS, *INVALID_TOKENS]
TAG_PATTERN = re.compile(r"</?(?:b|g1)>")
ARBITRARY_TEXT = st.lists(
    st.sampled_from([*NOISE_TOKENS, *" .!&_<>}#\\\0。好", "{n, plural, one {", "}}", "&uuml;", "o\u0308"])
    | st.text(max_size=3)
).map("".join)


def is_latin1(character):
    return character < "\xff"


def wrap_in_tags(content_strategy):
    return st.builds(
        lambda name, parts: f"<{name}>{' '.join(parts)}</{name}>",
        st.sampled_from(["b", "g1"]),
        st.lists(content_strategy, min_size=1, max_size=3),
    )


TOKENS = st.sampled_from(WORDS * 3 + MOVABLE_VALUES + POSITIONAL_VALUES + NUMBERS)
SENTENCES = st.lists(st.recursive(TOKENS, wrap_in_tags, max_leaves=4), min_size=1, max_size=5).map(" ".join)
SEPARATORS = st.sampled_from([" here. Then ", "\n", "<br>", "\t"])
SEGMENTS = st.tuples(
    st.sampled_from(["", " ", "~Open "]),
    st.lists(st.tuples(SENTENCES, SEPARATORS).map("".join), min_size=1, max_size=3).map("".join),
).map("".join)


def create_noisy_model(random):
    """Return a stub model that perturbs its input slightly, which reaches more checks than random output would."""

    def perturb_text(text):
        words = text.split()
        for _ in range(random.randrange(4)):
            index = random.randrange(len(words) + 1)
            [operation] = random.choices(["shuffle", "merge", "replace"], weights=[1, 1, 4])
            if operation == "shuffle":
                random.shuffle(words)
            elif operation == "merge":
                words[index : index + 2] = ["".join(words[index : index + 2])]
            else:
                replacement = random.choices(NOISE_TOKENS + WORDS * 5, k=random.randrange(3))
                words[index : index + random.randrange(3)] = replacement
        return " ".join(words)

    return perturb_text


def assert_markup_preserved(original, result, insertable_values=()):
    assert result.count("~") == original.count("~")
    assert not re.search(r"~(?![^\W\d_])", result)
    original = original.replace("~", "")
    result = result.replace("~", "")
    for value in MOVABLE_VALUES:
        if value in insertable_values:
            assert result.count(value) >= original.count(value)
        else:
            assert result.count(value) == original.count(value)
    for pattern in (r"%[sd]", r"[\n\t]|<br>"):
        assert re.findall(pattern, result) == re.findall(pattern, original)
    assert Counter(TAG_PATTERN.findall(result)) == Counter(TAG_PATTERN.findall(original))
    assert not re.search(r"<(b|g1)>\s*</\1>", result)
    assert not re.search(r"X1\d", result)
    open_tags = []
    for tag in TAG_PATTERN.findall(result):
        if tag.startswith("</"):
            assert open_tags.pop() == tag.replace("/", "")
        else:
            open_tags.append(tag)


def count_numbers(text):
    return Counter(re.findall("17|0,25|99", text))


@settings(max_examples=400)
@given(SEGMENTS, st.randoms(use_true_random=True))
def test_translation_preserves_markup_and_flags_changed_numbers(source, random):
    model = create_noisy_model(random)
    policy = MaskingPolicy(Glossary([TERM]), is_latin1)
    result = translate_with_stub(source, lambda text: [model(text), model(text)], policy)
    assert_markup_preserved(source, result.text, insertable_values=[TERM, *UNKNOWN_WORDS])
    if not result.violations:
        assert count_numbers(result.text) == count_numbers(source)
        assert "\ufffd" not in result.text


@settings(max_examples=400)
@given(SEGMENTS, st.randoms(use_true_random=True))
def test_post_edit_preserves_markup_and_numbers(mt, random):
    policy = MaskingPolicy(is_in_vocabulary=is_latin1)
    post_edit = post_edit_with_stub(mt, mt, create_noisy_model(random), [TERM], policy)
    assert_markup_preserved(mt, post_edit, insertable_values=[TERM])
    assert count_numbers(post_edit) == count_numbers(mt)
    assert "\ufffd" not in post_edit


@settings(max_examples=500)
@given(ARBITRARY_TEXT, ARBITRARY_TEXT, ARBITRARY_TEXT)
def test_text_pipeline_handles_arbitrary_input_and_output(source, text, output):
    policy = MaskingPolicy(is_in_vocabulary=is_latin1)
    assert post_edit_with_stub(source, text, lambda masked_text: masked_text, policy=policy) == text
    assert translate_with_stub(text, lambda _: "", policy).text == text
    assert post_edit_with_stub(source, text, lambda _: output, policy=policy).count("\n") == text.count("\n")
    assert translate_with_stub(text, lambda _: output).text.count("\n") == text.count("\n")
