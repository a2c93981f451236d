"""Train a translator with the evaluation module. Made to be copied and changed.

    python run_translation.py --train data/train --dev data/dev --source_lang en --target_lang de --output_dir out

A corpus is the shared start of its files' names, a table, or a Hub dataset such as wmt/wmt16:ro-en@train.
`--test CORPUS` scores the result, `--resume_from_checkpoint last` resumes, and `--push_to_hub` uploads the model.
Every field of `EvalMTTrainingArguments` is a flag.
"""

import logging
import sys
from pathlib import Path

import datasets
import transformers

import hf_evalmt

parser = transformers.HfArgumentParser(hf_evalmt.EvalMTTrainingArguments, description=__doc__)
for name in ("--train", "--dev", "--source_lang", "--target_lang"):
    parser.add_argument(name, required=True)
parser.add_argument("--test")
parser.add_argument("--init_from", help="any stock encoder-decoder; by default a tiny model from scratch")
parser.add_argument("--overwrite", action="store_true", help="replace a model in output_dir")
args, script_args = parser.parse_args_into_dataclasses()
if Path(args.output_dir, "config.json").exists() and not script_args.overwrite:
    sys.exit(f"{args.output_dir} already holds a model; choose another output_dir, or pass --overwrite")

logging.basicConfig(format="%(message)s")
logging.getLogger("hf_evalmt").setLevel(logging.INFO if args.should_log else logging.ERROR)
if not sys.stderr.isatty():
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
transformers.set_seed(args.seed)

# 1. The text, a model for it, and its token ids.
languages = {"source_lang": script_args.source_lang, "target_lang": script_args.target_lang}
with args.main_process_first():
    train, dev = (
        hf_evalmt.load_corpus(name, "translation", **languages) for name in (script_args.train, script_args.dev)
    )
    test = script_args.test and hf_evalmt.load_corpus(script_args.test, "translation", **languages)
    model, tokenizer = hf_evalmt.new_translator(train, script_args.init_from, **languages)
    train = hf_evalmt.encode_corpus(train, tokenizer, model.config, script_args.train)
    dev = hf_evalmt.encode_corpus(dev, tokenizer, model.config, script_args.dev)

# 2. Training ends with the weights that are best on dev. Saving also pushes, if that was asked for.
trainer = hf_evalmt.EvalMTTrainer(model, args, train_dataset=train, eval_dataset=dev, processing_class=tokenizer)
trainer.summary.backbone, trainer.summary.train_name, trainer.summary.dev_name = (
    script_args.init_from,
    script_args.train,
    script_args.dev,
)
trainer.train(args.resume_from_checkpoint == "last" or args.resume_from_checkpoint)
trainer.save_model()

# 3. The test set, translated as `hf-evalmt translate` would.
if test and trainer.is_world_process_zero():
    outputs = hf_evalmt.Translator(trainer.model, tokenizer)(list(test["src"]))
    scores = hf_evalmt.score_corpus(outputs, [list(test["tgt"])], script_args.target_lang, args.tokenized)
    trainer.save_metrics("test", scores, combined=False)
    print(f"Test BLEU {scores['bleu']:.2f}, chrF {scores['chrf']:.2f}, TER {scores['ter']:.2f}")
