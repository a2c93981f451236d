"""Training steps: ours, and the stock `Seq2SeqTrainer`. Rates count real target tokens, or triplets."""

import random

from ..harness import ON_GPU, get_data_path

STEPS_PER_ITERATION = 40 if ON_GPU else 4
T5_SMALL = "google-t5/t5-small"


def _create_timed_trainer(trainer_class, timer, count, warmup_steps):
    class TimedTrainer(trainer_class):
        unit_count = 0

        def training_step(self, model, inputs, *args):
            step = self.state.global_step
            if step >= warmup_steps and (step - warmup_steps) % STEPS_PER_ITERATION == 0:
                timer.record_iteration(self.unit_count)
                self.unit_count = 0
            self.unit_count += count(inputs["labels"])
            if hasattr(self, "_phases") and self.args.phase_switch:
                self._phases.is_first_phase = step % STEPS_PER_ITERATION < self.args.phase_switch * STEPS_PER_ITERATION
            return super().training_step(model, inputs, *args)

    return TimedTrainer


def _count_label_tokens(labels):
    return (labels != -100).sum()


def _prepare_multi30k(**settings):
    from hf_evalmt import encode_corpus, load_corpus, new_translator

    corpus = load_corpus(get_data_path("multi30k/train.tok"), "translation", "en", "de")
    model, tokenizer = new_translator(corpus, **settings)
    return model, tokenizer, encode_corpus(corpus, tokenizer, model.config)


def _run_evalmt_trainer(timer, count, model, rows, max_tokens, cuda_graphs=True):
    from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
    from hf_evalmt.cli.process_setup import set_up_process

    set_up_process()
    args = EvalMTTrainingArguments(
        "out", max_tokens=max_tokens, max_steps=1000, save_strategy="no", cuda_graphs=cuda_graphs
    )
    warmup_steps = 10 if ON_GPU else 1  # as for the stock trainer, so the rates include most graph captures
    _create_timed_trainer(EvalMTTrainer, timer, count, warmup_steps)(model, args, train_dataset=rows).train()


def create_baseline_arguments(directory, **settings):
    """With length grouping, fused AdamW, and bf16 where the hardware has it."""
    import torch
    from transformers import Seq2SeqTrainingArguments

    from hf_evalmt.training.arguments import has_fast_bf16

    torch.backends.cuda.enable_cudnn_sdp(False)  # it would plan anew for every shape
    device = {"bf16": has_fast_bf16(False), "use_cpu": not torch.cuda.is_available()}
    return Seq2SeqTrainingArguments(
        directory, train_sampling_strategy="group_by_length", save_strategy="no", **device, **settings
    )


def _run_baseline_trainer(timer, count, model, tokenizer, rows, batch_size):
    from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer

    from hf_evalmt.cli.process_setup import set_up_process

    class ShuffledTrainer(Seq2SeqTrainer):
        def _get_train_sampler(self, *args):
            """The stock batches in random order: it starts with the longest, which a short run would overweight."""
            order = list(super()._get_train_sampler(*args))
            batches = [order[index : index + batch_size] for index in range(0, len(order) - batch_size + 1, batch_size)]
            random.Random(0).shuffle(batches)
            return [row for batch in batches for row in batch]

    set_up_process()
    smoothing = 0.1 if count is _count_label_tokens else 0.0
    args = create_baseline_arguments(
        "out", per_device_train_batch_size=batch_size, label_smoothing_factor=smoothing, max_steps=1000
    )
    rows = rows.select_columns(["input_ids", "labels"]).to_list()
    _create_timed_trainer(ShuffledTrainer, timer, count, 10 if ON_GPU else 1)(
        model, args, DataCollatorForSeq2Seq(tokenizer, model), rows
    ).train()


def train_evalmt_translator(timer, max_tokens, vocab_size, cuda_graphs=True, **settings):
    model, _, rows = _prepare_multi30k(vocab_size=vocab_size, **settings)
    if len(model.translator_output_layer.weight) < vocab_size:  # the corpus has too few words to fill it
        model.translator.resize_token_embeddings(vocab_size, mean_resizing=False)
    _run_evalmt_trainer(timer, _count_label_tokens, model, rows, max_tokens, cuda_graphs)


def create_marian(size, vocab_size, attention):
    from transformers import AutoModelForSeq2SeqLM, MarianConfig

    from hf_evalmt.training.model_presets import MODEL_PRESETS

    shape = MODEL_PRESETS[size]
    sides = {"layers": shape.layer_count, "attention_heads": shape.head_count, "ffn_dim": shape.ffn_dim}
    config = MarianConfig(
        vocab_size=vocab_size,
        d_model=shape.hidden_size,
        dropout=shape.dropout,
        activation_function="relu",
        pad_token_id=1,
        eos_token_id=2,
        forced_eos_token_id=2,
        decoder_start_token_id=2,
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sides.items()},
    )
    return AutoModelForSeq2SeqLM.from_config(config, attn_implementation=attention)


def train_baseline_translator(timer, max_tokens, vocab_size, size, attention):
    _, tokenizer, rows = _prepare_multi30k(vocab_size=vocab_size, size="tiny", use_evaluator=False)
    model = create_marian(size, vocab_size, attention)
    _run_baseline_trainer(
        timer, _count_label_tokens, model, tokenizer, rows, max_tokens // 16
    )  # a sentence has about 16 tokens


def train_evalmt_post_editor(timer, max_tokens=1024, cuda_graphs=True, **settings):
    from hf_evalmt import encode_corpus, load_corpus, new_post_editor

    corpus = load_corpus(get_data_path("wmt-ape-en-de/train"), "post-editing")
    model, tokenizer = new_post_editor(corpus, T5_SMALL, **settings)
    _run_evalmt_trainer(timer, len, model, encode_corpus(corpus, tokenizer, model.config), max_tokens, cuda_graphs)


def train_baseline_post_editor(timer, attention, max_tokens=1024):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    from hf_evalmt import load_corpus

    tokenizer = AutoTokenizer.from_pretrained(T5_SMALL)
    corpus = load_corpus(get_data_path("wmt-ape-en-de/train"), "post-editing")
    rows = corpus.map(lambda batch: tokenizer(batch["src"], batch["mt"], text_target=batch["pe"]), batched=True)
    model = AutoModelForSeq2SeqLM.from_pretrained(T5_SMALL, attn_implementation=attention)
    _run_baseline_trainer(timer, len, model, tokenizer, rows, max_tokens // 56)  # an input has about 56 tokens
