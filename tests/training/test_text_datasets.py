import pytest
from datasets import Dataset

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, InputError, new_post_editor, new_translator
from tests.support.corpora import SMALL_POST_EDITOR_CONFIG, generate_triplets
from tests.support.model_factories import create_translator

TRIPLETS = Dataset.from_list([dict(zip(("src", "mt", "pe"), row, strict=True)) for row in generate_triplets(6, 0)])
PAIRS = Dataset.from_list([{"translation": {"de": row["pe"], "en": row["src"]}} for row in TRIPLETS])


def test_trainer_trains_and_calibrates_post_editor_on_text(tmp_path):
    model, tokenizer = new_post_editor(TRIPLETS, **SMALL_POST_EDITOR_CONFIG)
    args = EvalMTTrainingArguments(tmp_path, num_train_epochs=1, max_tokens=24)
    trainer = EvalMTTrainer(model, args, train_dataset=TRIPLETS, eval_dataset=TRIPLETS, processing_class=tokenizer)
    trainer.train()
    assert "ter" in trainer.summary.unedited_scores
    assert [entry for entry in trainer.state.log_history if "eval_loss" in entry] == []  # calibration decodes dev once


def test_trainer_encodes_translation_column_in_direction_of_model(tiny_t5, tmp_path):
    model, tokenizer = new_translator(PAIRS, tiny_t5, source_lang="en")
    args = EvalMTTrainingArguments(tmp_path)
    trainer = EvalMTTrainer(model, args, train_dataset=PAIRS, processing_class=tokenizer)
    row = trainer.train_dataset[0]
    assert model.config.target_lang == "de"
    assert tokenizer.decode(row["labels"], skip_special_tokens=True) == TRIPLETS[0]["pe"]
    assert len(trainer.predict(PAIRS.select([0, 1]), max_length=3).predictions) == 2


def test_trainer_requires_tokenizer_for_text(tmp_path):
    with pytest.raises(InputError, match="processing_class"):
        EvalMTTrainer(create_translator(), EvalMTTrainingArguments(tmp_path), train_dataset=PAIRS)
