"""Fine-tune a post-editor. Made to be copied and changed.

    python run_post_editing.py --train data/train --dev data/dev --output_dir out

A corpus is PREFIX for PREFIX.src, PREFIX.mt and PREFIX.pe, a table, or a Hub dataset as NAME[:CONFIG]@SPLIT.
Every field of `EvalMTTrainingArguments` is a flag, and so is each flag of Transformers' `run_translation.py`:

    python run_post_editing.py --model_name_or_path google-t5/t5-small --do_train --do_eval \\
        --train_file train.json --validation_file dev.json --output_dir out

Without a `--do_*` flag, every stage that has data runs. `--resume_from_checkpoint last` resumes.
"""

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
from hf_evalmt.runner import scripts


@scripts.set_up_script()
def main() -> None:
    script_args, args = scripts.parse_script_arguments(
        EvalMTTrainingArguments, __doc__, "post-editing", model_name_or_path="google-t5/t5-small"
    )

    # 1. The text, a model for it, and its token ids. `create_model` also takes the fields of the model's config.
    with args.main_process_first():
        splits = scripts.load_splits(script_args, args)
        model, tokenizer = scripts.create_model(script_args, args, splits)
        rows = scripts.encode_splits(splits, tokenizer, model.config, script_args)
    trainer = EvalMTTrainer(
        model, args, train_dataset=rows.get("train"), eval_dataset=rows.get("validation"), processing_class=tokenizer
    )

    # 2. Training ends with calibration on dev. With `--push_to_hub`, saving also uploads.
    if args.do_train:
        trainer.summary.backbone = script_args.model_name_or_path
        trainer.summary.train_name = script_args.train_file or script_args.dataset_name
        trainer.summary.dev_name = script_args.validation_file or script_args.dataset_name
        output = trainer.train(args.resume_from_checkpoint)
        trainer.save_model()
        scripts.save_training_results(trainer, output)

    # 3. The scores of the output that the `hf-evalmt` commands would give.
    if args.do_eval:
        scripts.save_split_results(trainer, "eval", splits["validation"], rows["validation"], script_args)
    if args.do_predict:
        scores = scripts.save_split_results(trainer, "predict", splits["test"], rows["test"], script_args)
        trainer.save_metrics("test", scores, combined=False)


if __name__ == "__main__":
    main()
