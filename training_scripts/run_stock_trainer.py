"""Fine-tune either model with Transformers' own `Seq2SeqTrainer` and collator. Made to be copied and changed.

    python run_stock_trainer.py --task post-editing --train data/train --dev data/dev --output_dir out

This has no phases, and does not calibrate a post-editor. Every field of `Seq2SeqTrainingArguments` is a flag, and the
other flags are those of the other scripts.
"""

import sys
from pathlib import Path

from transformers import DataCollatorForSeq2Seq, IntervalStrategy, Seq2SeqTrainer, Seq2SeqTrainingArguments

from hf_evalmt import GenerationMetrics
from hf_evalmt.runner import scripts

DEFAULTS = {
    "model_name_or_path": "google-t5/t5-small",
    "learning_rate": 6e-4,
    "predict_with_generate": True,
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "disable_tqdm": not sys.stderr.isatty(),
}


@scripts.set_up_script()
def main() -> None:
    script_args, args = scripts.parse_script_arguments(Seq2SeqTrainingArguments, __doc__, None, **DEFAULTS)

    # 1. The text, a model for it, and its token ids.
    with args.main_process_first():
        splits = scripts.load_splits(script_args, args)
        model, tokenizer = scripts.create_model(script_args, args, splits)
        rows = scripts.encode_splits(splits, tokenizer, model.config, script_args)
    if "validation" not in rows:
        args.eval_strategy = IntervalStrategy.NO
    if args.label_smoothing_factor:  # the trainer would remove `labels`, from which the model computes its losses
        model.config.label_smoothing, args.label_smoothing_factor = args.label_smoothing_factor, 0.0

    # 2. The stock trainer would upload the whole output directory, with the pickled arguments and any token in them.
    should_push, args.push_to_hub = args.push_to_hub, False
    trainer = Seq2SeqTrainer(
        model,
        args,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
        train_dataset=rows.get("train"),
        eval_dataset=rows.get("validation"),
        processing_class=tokenizer,
        compute_metrics=GenerationMetrics(tokenizer, script_args.target_lang) if args.predict_with_generate else None,
    )
    if args.do_train:
        output = trainer.train(args.resume_from_checkpoint)
        trainer.save_model()
        scripts.save_training_results(trainer, output)

    # 3. The scores of the output that the `hf-evalmt` commands would give, and the upload.
    if args.do_eval:
        scripts.save_split_results(trainer, "eval", splits["validation"], rows["validation"], script_args)
    if args.do_predict:
        scores = scripts.save_split_results(trainer, "predict", splits["test"], rows["test"], script_args)
        trainer.save_metrics("test", {f"test_{name}": value for name, value in scores.items()}, combined=False)
    if should_push and trainer.is_world_process_zero():
        repository = args.hub_model_id or Path(args.output_dir).resolve().name
        for component in (model, tokenizer):
            component.push_to_hub(repository, private=args.hub_private_repo, token=args.hub_token)


if __name__ == "__main__":
    main()
