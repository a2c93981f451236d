"""The peer of `time_to_quality`: a backbone under the stock `Seq2SeqTrainer`, without this package.

    python stock_fine_tuning.py '{"backbone": ..., "train": ..., "output_dir": ..., "prefix": ..., "arguments": {...}}'

The training file has the JSON Lines fields `src` and `tgt`, or `src`, `mt` and `pe`.
"""

import json
import sys

import datasets
import torch
import transformers


def tokenize_inputs(tokenizer, rows, prefix, **options):
    """Return the encoder's inputs: the prefixed source, followed by any `mt`."""
    return tokenizer([prefix + source for source in rows["src"]], rows.get("mt"), **options)


def fine_tune_backbone(backbone, train, output_dir, prefix, arguments):
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would plan anew for every shape
    transformers.set_seed(42)
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(backbone)
    corpus = datasets.Dataset.from_json(train)
    rows = corpus.map(
        lambda batch: tokenize_inputs(tokenizer, batch, prefix, text_target=batch.get("pe") or batch["tgt"]),
        batched=True,
        remove_columns=corpus.column_names,
    )
    args = transformers.Seq2SeqTrainingArguments(
        output_dir,
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        use_cpu=not torch.cuda.is_available(),
        **arguments,
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    trainer = transformers.Seq2SeqTrainer(model, args, collator, rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    fine_tune_backbone(**json.loads(sys.argv[1]))
