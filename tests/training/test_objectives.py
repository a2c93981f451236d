import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hf_evalmt.training.translation import objectives
from tests.support.model_factories import collate_rows, compute_gradients, create_translator, generate_id_rows

ROWS = generate_id_rows(3, with_mt=False)
BATCH = collate_rows(ROWS)


class StubTokenizer:
    """Decodes each token id as its decimal digits."""

    def batch_decode(self, rows, skip_special_tokens):
        return [" ".join(str(int(token_id)) for token_id in row) for row in rows]


def compute_logits(model, row):
    return model.translator(**collate_rows([row])).logits[0]


def assert_same_loss_and_gradients(model, actual, expected):
    assert_close(actual, expected)
    assert_close(compute_gradients(model, actual), compute_gradients(model, expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("progress, expected_weight", [(0.0, 0.2), (1.0, 2.0)])
def test_bag_of_words_loss_matches_definition(progress, expected_weight):
    model = create_translator("marian", use_evaluator=False)
    model.translator.final_logits_bias.normal_()
    expected = -sum(functional.logsigmoid(compute_logits(model, row).sum(0)[row["labels"]]).sum() for row in ROWS)
    actual = objectives.compute_bag_of_words_loss(model, 2.0, progress, model.run_teacher_forcing(**BATCH))
    assert_same_loss_and_gradients(model, actual, expected_weight * expected)


def test_reinforce_loss_weights_samples_by_bleu_advantage(monkeypatch):
    model = create_translator(use_evaluator=False)
    samples = [ROWS[0]["labels"], [30, 31], [32]]  # rewards 1, 0 and 0
    monkeypatch.setattr(objectives, "generate_translations", lambda *_, **__: samples)
    losses = [
        functional.cross_entropy(compute_logits(model, row | {"labels": sample}), torch.tensor(sample), reduction="sum")
        for row, sample in zip(ROWS, samples, strict=True)
    ]
    outputs = model.run_teacher_forcing(**BATCH)
    actual = objectives.compute_reinforce_loss(model, StubTokenizer(), BATCH["input_ids"], 1.0, outputs)
    assert_same_loss_and_gradients(model, actual, (2 * losses[0] - losses[1] - losses[2]) / 3)
