"""The text pipeline, with a function in place of the model."""

from hf_evalmt.text.edits import compute_word_edits
from hf_evalmt.text.masking.policy import Glossary, MaskingPolicy
from hf_evalmt.text.sentence_alignment import SentenceAlignment
from hf_evalmt.text.sentence_splitting import join_sentences
from hf_evalmt.text.validation.edit_filter import apply_valid_edits, group_dependent_edits
from hf_evalmt.text.validation.translation_retry import DecodedHypothesis, translate_segment


def translate_with_stub(text, stub_model, policy=None, metadata=None):
    """Return the `ValidatedTranslation` of `text`. `stub_model` maps a masked text to a string or an n-best list."""

    def decode_nbest(masked_text):
        output = stub_model(masked_text)
        hypotheses = [output] if isinstance(output, str) else output
        return [DecodedHypothesis(hypothesis, is_finished=True) for hypothesis in hypotheses]

    coroutine = translate_segment(text, ("en", "de"), policy or MaskingPolicy(), metadata=metadata)
    try:
        requested_texts = next(coroutine)
        while True:
            requested_texts = coroutine.send(list(map(decode_nbest, requested_texts)))
    except StopIteration as stop:
        return stop.value


def post_edit_with_stub(source, mt, stub_model, terms=(), policy=None):
    """Return the post-edit of `mt`. `stub_model` maps each masked sentence of `mt` to its masked post-edit."""
    alignment = SentenceAlignment(source, mt, ("en", "de"), policy or MaskingPolicy())
    post_edits = {}
    for source_sentence, (start, mt_sentence) in alignment.pairs:
        if source_sentence is not None:
            masked_mt = mt_sentence.masked_text
            groups = group_dependent_edits(masked_mt, compute_word_edits(masked_mt, stub_model(masked_mt)))
            post_edits[start], _ = apply_valid_edits(source_sentence, mt_sentence, groups, Glossary(terms))
    return join_sentences(mt, alignment.mt_sentences, post_edits)
