"""Decoding: ours, `generate()` and CTranslate2. Each iteration takes the next slice of the text."""

import ctypes
from itertools import count
from pathlib import Path
from statistics import fmean

from ..harness import ON_GPU, read_data_lines
from .training import T5_SMALL

BATCH_SIZE = 256 if ON_GPU else 32


def iterate_slices(names, size):
    """Slices of `size` rows of line-aligned files, after one to warm up. A GPU needs a full one, to allocate memory."""
    rows = list(zip(*map(read_data_lines, names), strict=True))
    yield rows[-size if ON_GPU else -2 :]
    for start in count(0, size):
        yield [rows[index % len(rows)] for index in range(start, start + size)]


def _split_sorted_batches(items, key, size=BATCH_SIZE):
    order = sorted(range(len(items)), key=lambda index: key(items[index]))
    return [order[start : start + size] for start in range(0, len(order), size)]


def translate_with_evalmt(timer, model, name, size):
    from hf_evalmt import Translator

    translate = Translator(model, num_beams=4, languages=("en", "de"))
    for rows in iterate_slices([name], size):
        timer.record_iteration(len(rows), translate([source for (source,) in rows]))


def translate_with_generate(timer, model, name, size):
    """Batches sorted by length, and the same length limit as ours."""
    from hf_evalmt.engines.model_loading import load_model
    from hf_evalmt.engines.model_resolution import resolve_model
    from hf_evalmt.engines.protocols import get_max_translation_length

    model, tokenizer = load_model(resolve_model(model, post_editor=False), languages=("en", "de"))
    for rows in iterate_slices([name], size):
        sources, outputs = [model.config.source_prefix + source for (source,) in rows], {}
        for batch in _split_sorted_batches(sources, len):
            inputs = tokenizer([sources[index] for index in batch], padding=True, return_tensors="pt").to(model.device)
            ids = model.generate(
                **inputs, num_beams=4, max_length=get_max_translation_length(inputs["input_ids"].shape[1], 1024)
            )
            outputs |= zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        timer.record_iteration(len(rows), [outputs[index] for index in range(len(rows))])


def post_edit_with_evalmt(timer, model, names, size, single_segment, **options):
    from hf_evalmt import PostEditor

    edit = PostEditor(model, **options)
    for rows in iterate_slices(names, size):
        calls = [[row] for row in rows] if single_segment else [rows]
        timer.record_iteration(len(rows), [text for call in calls for text in edit(*zip(*call, strict=True))])


def _load_torch_post_editor(model):
    """Return the model and its tokenizer, in bf16 on a GPU and in fp32 on a CPU."""
    import torch

    from hf_evalmt.engines.model_loading import load_model

    model, tokenizer = load_model(Path(model))
    return model.to(torch.bfloat16 if ON_GPU else torch.float32), tokenizer


def _time_post_editing(timer, post_edit, names, size):
    for rows in iterate_slices(names, size):
        timer.record_iteration(len(rows), post_edit(*map(list, zip(*rows, strict=True))))


def post_edit_with_torch_engine(timer, model, names, size, num_beams):
    """The whole `PostEditor`, with its masking, checks and quality scores."""
    from hf_evalmt import PostEditor

    _time_post_editing(timer, PostEditor(*_load_torch_post_editor(model), num_beams=num_beams), names, size)


def post_edit_in_sorted_batches(timer, model, names, size, num_beams, is_speculative):
    """Only tokenizing, decoding with `generate()` or the speculative search, and the model's `conservativeness`."""
    from hf_evalmt.engines.post_editing.torch_engine import generate_post_edits
    from hf_evalmt.engines.protocols import get_max_post_edit_length

    model, tokenizer = _load_torch_post_editor(model)

    def post_edit(sources, mts):
        encoded, outputs = tokenizer(sources, mts), {}
        for batch in _split_sorted_batches(encoded["input_ids"], len):
            inputs = tokenizer.pad({"input_ids": [encoded["input_ids"][index] for index in batch]}, return_tensors="pt")
            if is_speculative:
                ids = generate_post_edits(model, inputs["input_ids"], inputs["attention_mask"], num_beams)
            else:
                side_lengths = (max(encoded.sequence_ids(index).count(side) for index in batch) for side in (0, 1))
                max_length = get_max_post_edit_length(*side_lengths)
                ids = model.generate(**inputs.to(model.device), num_beams=num_beams, max_length=max_length).tolist()
            outputs |= zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        return [outputs[index] for index in range(len(sources))]

    _time_post_editing(timer, post_edit, names, size)


def find_ctranslate2_gpu_error():
    """Return why CTranslate2 cannot use this machine's GPU, or None. It loads cuBLAS 12 only for its first product."""
    try:
        ctypes.CDLL("libcublas.so.12")
    except OSError as error:
        return str(error)
    return None


def export_plain_model(post_editor, output_directory, compute_type):
    """Export a plain t5-small with the vocabulary, feed-forward width and layer counts of `post_editor`."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    from hf_evalmt import CopyAPEConfig
    from hf_evalmt.engines.translation.ctranslate2_export import export_ctranslate2
    from hf_evalmt.pretrained.vocabulary import make_lossless

    config = CopyAPEConfig.from_pretrained(post_editor)
    shape = {"d_ff": config.ffn_dim, "num_layers": config.encoder_layers, "num_decoder_layers": config.decoder_layers}
    base_model = AutoModelForSeq2SeqLM.from_pretrained(T5_SMALL, ignore_mismatched_sizes=True, **shape)
    post_editor_tokenizer = AutoTokenizer.from_pretrained(post_editor)
    pieces = [post_editor_tokenizer.convert_tokens_to_string([piece]) for piece in post_editor_tokenizer.get_vocab()]
    tokenizer = make_lossless(base_model, AutoTokenizer.from_pretrained(T5_SMALL), [pieces])
    export_ctranslate2(base_model, tokenizer, output_directory, compute_type)
    tokenizer.backend_tokenizer.save(str(output_directory / "tokenizer.json"))


def post_edit_with_ctranslate2(timer, model, names, size, single_segment, num_beams, compute_type, workers, threads):
    """A model from `export_plain_model`, forced to write as many tokens as the `mt` has."""
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    device_options = {"device": "cuda"} if ON_GPU else {"inter_threads": workers, "intra_threads": threads}
    translator = ctranslate2.Translator(str(model), compute_type=compute_type, **device_options)
    for rows in iterate_slices(names, size):
        encoded = tokenizer.encode_batch(rows)
        lengths, pending_results = [row.sequence_ids.count(1) + 1 for row in encoded], []
        for batch in _split_sorted_batches(lengths, int, 1 if single_segment else BATCH_SIZE):
            length = round(fmean(lengths[index] for index in batch))
            options = {"beam_size": num_beams, "min_decoding_length": length, "max_decoding_length": length}
            pending_results += translator.translate_batch(
                [encoded[index].tokens for index in batch], asynchronous=True, **options
            )
            if single_segment:
                pending_results[-1].result()
        for result in pending_results:
            tokenizer.decoder.decode(result.result().hypotheses[0])
        timer.record_iteration(len(rows))
