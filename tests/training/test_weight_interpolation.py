import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch.testing import assert_close

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, InputError, new_translator
from hf_evalmt.training.task import SMALL_CORPUS_ROW_COUNT
from hf_evalmt.training.translation.weight_interpolation import WeightInterpolator
from tests.support.model_factories import create_translator, generate_id_rows

DATASET = Dataset.from_list(generate_id_rows(12, with_mt=False))


class StubLossTrainer(EvalMTTrainer):
    """Reports one dev loss for the initial weights and a lower one for all others, so every fraction above 0 ties."""

    def __init__(self, model, *args, **kwargs):
        super().__init__(model, *args, **kwargs)
        self.initial_embeddings = model.get_input_embeddings().weight.detach().clone()

    def evaluation_loop(self, *args, metric_key_prefix, **kwargs):
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        is_initial = torch.equal(self.model.get_input_embeddings().weight, self.initial_embeddings)
        output.metrics[f"{metric_key_prefix}_loss"] = 2.0 if is_initial else 1.0
        return output


def shrink_unit_update(compute_score, compute_loss=lambda _: 1.0):
    """Return the weight and the scores that result from an update of one weight from 0 to 1."""
    module = torch.nn.Linear(1, 1, bias=False)
    module.weight.data.fill_(0)
    interpolator = WeightInterpolator(module, tolerance=0.1)
    module.weight.data.fill_(1)

    def evaluate_model():
        return {"bleu": compute_score(module.weight.item()), "loss": compute_loss(module.weight.item())}

    scores = interpolator.shrink_update(module, {}, evaluate_model(), evaluate_model, lambda scores: scores["bleu"])
    return module.weight.item(), scores["bleu"]


def create_trainer(output_directory, model=None, train_dataset=DATASET, **settings):
    torch.manual_seed(0)
    defaults = {"max_steps": 4, "eval_steps": 2, "max_tokens": 48, "bf16": False, "predict_with_generate": False}
    args = EvalMTTrainingArguments(output_directory, **(defaults | settings))
    return StubLossTrainer(model or create_translator(), args, train_dataset=train_dataset, eval_dataset=DATASET)


def train_model(output_directory, checkpoint=None, **settings):
    trainer = create_trainer(output_directory, **settings)
    trainer.train(checkpoint)
    return trainer.model


def create_lora_model():
    return get_peft_model(create_translator(), LoraConfig(task_type="SEQ_2_SEQ_LM", target_modules=["q_proj"]))


@pytest.mark.parametrize(
    "compute_score, expected",
    [
        pytest.param(lambda fraction: min(80, 40 + 128 * fraction), (0.375, 80), id="saturating"),
        pytest.param(lambda fraction: 40 + 40 * fraction, (1, 80), id="linear"),
        pytest.param(lambda fraction: 40 - fraction, (1, 39), id="no gain"),
    ],
)
def test_shrink_update_selects_smallest_fraction_within_tolerance(compute_score, expected):
    assert shrink_unit_update(compute_score) == expected


def test_shrink_update_rejects_fraction_with_higher_dev_loss():
    fraction, _ = shrink_unit_update(lambda fraction: 80 if fraction else 40, lambda fraction: abs(fraction - 0.75))
    assert fraction == 0.5


def test_trainer_interpolates_translator_but_not_evaluator(tmp_path):
    initial_model = create_trainer(tmp_path / "initial").model
    trained_model = train_model(tmp_path / "trained", interpolation_tolerance=0)
    model = train_model(tmp_path / "interpolated", interpolation_tolerance=0.1)
    weight_pairs = zip(initial_model.translator.parameters(), trained_model.translator.parameters(), strict=True)
    expected = [initial.lerp(trained, 0.125) for initial, trained in weight_pairs]
    assert_close(list(model.translator.parameters()), expected, atol=1e-7, rtol=0)
    assert_close(model.evaluator.state_dict(), trained_model.evaluator.state_dict(), atol=0, rtol=0)


def test_resumed_run_interpolates_to_identical_weights(tmp_path):
    expected = train_model(tmp_path / "first")
    actual = train_model(tmp_path / "second", str(tmp_path / "first/checkpoint-2"))
    assert_close(actual.state_dict(), expected.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("row_count, expected", [(SMALL_CORPUS_ROW_COUNT // 2, 0.05), (SMALL_CORPUS_ROW_COUNT, 0)])
def test_default_tolerance_decreases_with_corpus_size(row_count, expected, tmp_path):
    trainer = create_trainer(tmp_path, train_dataset=DATASET.select([0] * row_count))
    assert trainer.args.interpolation_tolerance == pytest.approx(expected)


@pytest.mark.parametrize("create_model", [create_lora_model, lambda: create_translator(warm_started=False)])
def test_interpolation_requires_pretrained_weights(create_model, tmp_path):
    assert create_trainer(tmp_path, create_model()).args.interpolation_tolerance == 0
    with pytest.raises(InputError, match="requires a pretrained model"):
        create_trainer(tmp_path, create_model(), interpolation_tolerance=0.1)


@pytest.mark.parametrize("tolerance", [-0.1, 1])
def test_arguments_reject_tolerance_out_of_range(tolerance, tmp_path):
    with pytest.raises(InputError, match="interpolation_tolerance"):
        EvalMTTrainingArguments(tmp_path, interpolation_tolerance=tolerance)


@pytest.mark.parametrize(
    "row_count, settings, expected", [(2, {}, 0), (2, {"label_smoothing": 0.2}, 0.2), (SMALL_CORPUS_ROW_COUNT, {}, 0.1)]
)
def test_new_translator_disables_label_smoothing_for_t5_on_small_corpus(row_count, settings, expected, tiny_t5):
    corpus = Dataset.from_dict({"src": ["file"] * row_count, "tgt": ["Datei"] * row_count})
    model, _ = new_translator(corpus, str(tiny_t5), source_lang="en", target_lang="de", **settings)
    assert model.config.label_smoothing == expected
