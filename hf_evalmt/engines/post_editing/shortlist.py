"""A vocabulary shortlist: the full output layer is computed only where the next token is uncertain.

The shortlist has every token of a segment's input, and the most frequent tokens of the vocabulary. If it gives one
input token nearly all the probability, that token is the result. Otherwise the full vocabulary is evaluated.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...models.packing import MASK_VALUE, Packing, create_additive_mask

FREQUENT_TOKEN_COUNT = 2048
_MIN_CONFIDENT_LOG_PROB = math.log(0.99)


class GenerationLogProbs(NamedTuple):
    """The values of `log P_gen` that the search needs."""

    mt_log_probs: Tensor  # [queries, mt length]
    top_token_ids: Tensor  # [queries, top_k], without suppressed tokens
    top_log_probs: Tensor  # [queries, top_k]


def find_first_indices(token_ids: Tensor, sequence_ids: Tensor) -> Tensor:
    """Return the index at which each of `[rows, tokens]` first occurs in its row of `[rows, length]`."""
    return (token_ids[:, :, None] == sequence_ids[:, None]).int().argmax(-1)


def score_full_vocabulary(
    lm_head: nn.Module, hidden_states: Tensor, mt_ids: Tensor, suppression_mask: Tensor, top_k: int
) -> GenerationLogProbs:
    log_probs = lm_head(hidden_states).log_softmax(-1, dtype=torch.float32)  # [queries, vocabulary]
    top_log_probs, top_token_ids = (log_probs + suppression_mask).topk(top_k)
    return GenerationLogProbs(log_probs.gather(1, mt_ids), top_token_ids, top_log_probs)


class Shortlist(nn.Module):
    """The frequent tokens are estimated as those with the highest logits for `mean_hidden_state`."""

    def __init__(self, lm_head: nn.Linear, mean_hidden_state: Tensor) -> None:
        super().__init__()
        self.frequent_ids = lm_head(mean_hidden_state).topk(FREQUENT_TOKEN_COUNT).indices
        self.weight = lm_head.weight.data
        self.bias = torch.zeros(lm_head.out_features) if lm_head.bias is None else lm_head.bias.data
        self.head = nn.Linear(lm_head.in_features, FREQUENT_TOKEN_COUNT)
        self.head.load_state_dict({"weight": self.weight[self.frequent_ids], "bias": self.bias[self.frequent_ids]})

    def build_segment_inputs(self, input_ids: Tensor, mt_ids: Tensor) -> dict[str, Tensor]:
        """Return additional encoder outputs for `[1, length]` ids. A token counts once, at its first occurrence."""
        is_in_input = (self.frequent_ids[:, None] == input_ids[:, None]).any(-1)  # [1, frequent tokens]
        return {
            "input_token_ids": input_ids,
            "input_is_first_occurrence": find_first_indices(input_ids, input_ids) == torch.arange(input_ids.shape[1]),
            "input_token_weights": nn.functional.embedding(input_ids, self.weight).mT.contiguous(),
            "input_token_biases": self.bias[input_ids],
            "mt_input_indices": find_first_indices(mt_ids, input_ids),
            "shortlist_mask": create_additive_mask(~is_in_input),
        }

    def forward(
        self,
        lm_head: nn.Module,
        hidden_states: Tensor,
        packing: Packing,
        inputs: dict[str, Tensor],
        mt_ids: Tensor,
        suppression_mask: Tensor,
        top_k: int,
    ) -> GenerationLogProbs:
        """Approximate `score_full_vocabulary`. `inputs` has the rows of `build_segment_inputs`."""

        def get_query_rows(name: str) -> Tensor:
            return inputs[name].index_select(0, packing.row_indices)

        # 1. Log-probabilities of the input's tokens within the shortlist: [queries, input length].
        input_token_ids = get_query_rows("input_token_ids")
        input_logits = packing.pack(packing.unpack(hidden_states) @ inputs["input_token_weights"])
        input_logits = input_logits + get_query_rows("input_token_biases")
        input_logits = input_logits + create_additive_mask(get_query_rows("input_is_first_occurrence"))
        frequent_logits = self.head(hidden_states) + get_query_rows("shortlist_mask")
        input_log_probs = torch.cat([frequent_logits, input_logits], 1).log_softmax(-1)[:, FREQUENT_TOKEN_COUNT:]
        best_log_probs, best_indices = (input_log_probs + suppression_mask[input_token_ids]).topk(1)
        is_confident = best_log_probs > _MIN_CONFIDENT_LOG_PROB  # [queries, 1]
        shortlist_outputs = GenerationLogProbs(
            input_log_probs.gather(1, get_query_rows("mt_input_indices")),
            input_token_ids.gather(1, best_indices).expand(-1, top_k),
            nn.functional.pad(best_log_probs, (0, top_k - 1), value=MASK_VALUE),
        )

        # 2. The full vocabulary for the other queries, and always for the first one, so that no tensor is empty.
        needs_full_vocabulary = ~is_confident[:, 0] | (torch.arange(hidden_states.shape[0]) == 0)
        query_indices = needs_full_vocabulary.nonzero()[:, 0]
        full_outputs = score_full_vocabulary(
            lm_head,
            hidden_states.index_select(0, query_indices),
            mt_ids.index_select(0, query_indices),
            suppression_mask,
            top_k,
        )
        full_output_indices = needs_full_vocabulary.long().cumsum(0) - 1  # [queries]
        return GenerationLogProbs(
            *(
                torch.where(is_confident, shortlist_output, full_output.index_select(0, full_output_indices))
                for shortlist_output, full_output in zip(shortlist_outputs, full_outputs, strict=True)
            )
        )
