"""Stubs that replace a post-editing engine's search."""

from hf_evalmt.engines.protocols import SearchResult


def stub_search_result(editor, monkeypatch, *parts, finished=True):
    """Make every search of `editor` return `parts`, each of which is a text or None for the unknown token."""
    tokenizer = editor.engine.tokenizer
    token_ids = []
    for part in parts:
        token_ids += [tokenizer.unk_token_id] if part is None else tokenizer.encode([part])[0][:-1]
    result = SearchResult([*token_ids, editor.engine.info.eos_token_id], finished, 99.0, None)
    monkeypatch.setattr(editor.engine, "search_batch", lambda input_ids, **_: [result] * len(input_ids))
