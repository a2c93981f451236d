"""A chunked output layer: losses over the vocabulary that never store a `[tokens, vocabulary]` tensor.

`log p(w) = logit(w) - logsumexp(logits)`. Only the second term, the log-partition, needs the whole vocabulary, so it
alone is computed in chunks of tokens. The logit of a single token comes from its row of the weight matrix.

torch's chunked linear cross-entropy cannot replace this module, because it stops chunking under label smoothing.
"""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

CHUNK_ELEMENTS = {"cpu": 2**21}
ACCELERATOR_CHUNK_ELEMENTS = 2**26
MIN_CHUNK_ROWS = 256


def compute_argmax(scores: Tensor) -> Tensor:
    """Return the index of each row's first maximum. On a CPU, NumPy's argmax is vectorized and torch's is not."""
    if scores.device.type == "cpu" and scores.dtype == torch.float32 and not torch.compiler.is_compiling():
        return torch.from_numpy(scores.detach().numpy().argmax(-1))
    return scores.argmax(-1)


class OutputLayer(NamedTuple):
    """The projection to the vocabulary. `hidden_states` are packed, `[tokens, hidden_size]`."""

    weight: Tensor  # [vocabulary, hidden_size]
    bias: Tensor | None = None  # [vocabulary]

    @classmethod
    def from_linear(cls, lm_head: nn.Linear, bias: Tensor | None = None) -> "OutputLayer":
        """Return a view of the parameters of `lm_head`. `bias`, such as `final_logits_bias`, replaces its bias."""
        if hasattr(lm_head, "base_layer"):
            raise ValueError("the chunked loss would bypass an adapter on lm_head; remove lm_head from target_modules")
        return cls(lm_head.weight, lm_head.bias if bias is None else bias.flatten())

    def split_into_chunks(self, token_count: int) -> list[slice]:
        """Return slices of `range(token_count)` whose logits fit the device's chunk size."""
        element_count = CHUNK_ELEMENTS.get(self.weight.device.type, ACCELERATOR_CHUNK_ELEMENTS)
        chunk_size = max(MIN_CHUNK_ROWS, element_count // len(self.weight))
        return [slice(start, start + chunk_size) for start in range(0, token_count, chunk_size)]

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        """Return all logits, `[tokens, vocabulary]`."""
        return functional.linear(hidden_states, self.weight, self.bias)

    def compute_token_logits(self, hidden_states: Tensor, token_ids: Tensor) -> Tensor:
        """Return the logit of one token id at each position, `[tokens]`."""
        logits = (hidden_states.float() * self.weight.index_select(0, token_ids)).sum(-1)
        return logits if self.bias is None else logits + self.bias.index_select(0, token_ids)

    def compute_mean_logits(self, hidden_states: Tensor) -> Tensor:
        """Return the mean logit over the vocabulary, `[tokens]`."""
        logits = (hidden_states.float() * (self.weight.sum(0) / len(self.weight))).sum(-1)
        return logits if self.bias is None else logits + self.bias.mean()

    @torch.no_grad()
    def predict_token_ids(self, hidden_states: Tensor) -> Tensor:
        """Return the argmax over the vocabulary, `[tokens]`."""
        chunks = self.split_into_chunks(len(hidden_states))
        return torch.cat([compute_argmax(self.compute_logits(hidden_states[chunk])) for chunk in chunks])

    def compute_log_partition(self, hidden_states: Tensor) -> Tensor:
        """Return `logsumexp(logits)`, `[tokens]`. The backward pass recomputes the logits."""
        return _LogPartition.apply(hidden_states, self.weight, self.bias)

    def compute_distribution(self, hidden_states: Tensor) -> "Distribution":
        """Return the softmax distribution, for use in any loss."""
        return Distribution(self, hidden_states, self.compute_log_partition(hidden_states))

    def compute_fused_distribution(self, hidden_states: Tensor, token_weights: Tensor) -> tuple["Distribution", Tensor]:
        """Return the softmax distribution and its argmax, and compute its gradient in the same pass.

        The gradient is correct only if the total weight of each token's log-probabilities in the loss is
        `token_weights`, `[tokens]`, times one common factor.
        """
        log_partition, predicted_ids = _FusedLogPartition.apply(
            hidden_states, self.weight, self.bias, token_weights, torch.is_grad_enabled()
        )
        return Distribution(self, hidden_states, log_partition), predicted_ids

    def compute_kl_divergence(self, hidden_states: Tensor, teacher: "OutputLayer", teacher_states: Tensor) -> Tensor:
        """Return `KL(stopgrad(teacher) || self)`, `[tokens]`."""

        def compute_chunk_divergence(student_chunk: Tensor, teacher_chunk: Tensor) -> Tensor:
            student_log_probs = self.compute_logits(student_chunk).float().log_softmax(-1)
            teacher_log_probs = teacher.compute_logits(teacher_chunk).detach().float().log_softmax(-1)
            return functional.kl_div(student_log_probs, teacher_log_probs, reduction="none", log_target=True).sum(-1)

        run_checkpointed = partial(checkpoint, compute_chunk_divergence, use_reentrant=False, preserve_rng_state=False)
        divergences = [hidden_states.new_zeros(0, dtype=torch.float32)]  # the result if there are no tokens
        for chunk in self.split_into_chunks(len(hidden_states)):
            divergences.append(run_checkpointed(hidden_states[chunk], teacher_states[chunk].detach()))
        return torch.cat(divergences)


class Distribution(NamedTuple):
    """`softmax(logits)` at each packed position, stored as only its log-partition."""

    output_layer: OutputLayer
    hidden_states: Tensor  # [tokens, hidden_size]
    log_partition: Tensor  # [tokens]

    def compute_log_probs(self, token_ids: Tensor, label_smoothing: float = 0.0) -> Tensor:
        """Return the log-probability of one token id at each position, `[tokens]`.

        `label_smoothing` is the weight with which the mean log-probability over the vocabulary is mixed in.
        """
        logits = self.output_layer.compute_token_logits(self.hidden_states, token_ids)
        if label_smoothing:
            logits = (1 - label_smoothing) * logits
            logits = logits + label_smoothing * self.output_layer.compute_mean_logits(self.hidden_states)
        return logits - self.log_partition


def _get_matmul_dtype(hidden_states: Tensor) -> torch.dtype:
    """Return the autocast dtype if autocast is enabled, and otherwise that of `hidden_states`."""
    device_type = hidden_states.device.type
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else hidden_states.dtype


class _Gradients(NamedTuple):
    """fp32 gradients of the three inputs of the log-partition."""

    hidden_states: Tensor
    weight: Tensor
    bias: Tensor | None


def _compute_chunked_logsumexp(
    hidden_states: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, grad_output: Tensor | None
) -> tuple[Tensor, Tensor, _Gradients | None]:
    """Return the log-partition, the argmax and, with `grad_output`, the gradients of `grad_output @ log_partition`."""
    output_layer = OutputLayer(weight.to(dtype), None if bias is None else bias.to(dtype))
    hidden_states = hidden_states.to(dtype)
    log_partition = hidden_states.new_empty(len(hidden_states), dtype=torch.float32)
    predicted_ids = hidden_states.new_empty(len(hidden_states), dtype=torch.long)
    gradients = None
    if grad_output is not None:
        gradients = _Gradients(
            torch.zeros_like(hidden_states, dtype=torch.float32),
            torch.zeros_like(weight, dtype=torch.float32),
            None if bias is None else torch.zeros_like(bias, dtype=torch.float32),
        )
    for chunk in output_layer.split_into_chunks(len(hidden_states)):
        logits = output_layer.compute_logits(hidden_states[chunk])  # [chunk, vocabulary]
        probabilities = logits.softmax(-1, dtype=torch.float32)
        predicted_ids[chunk] = compute_argmax(probabilities)
        # logsumexp = logit(w) - log p(w) for any w, and the argmax cannot underflow.
        top_ids = predicted_ids[chunk, None]
        log_partition[chunk] = (logits.gather(1, top_ids) - probabilities.gather(1, top_ids).log()).squeeze(1)
        if grad_output is None or gradients is None:
            continue
        # The gradient of logsumexp with respect to the logits is the softmax.
        chunk_grad_output = grad_output[chunk, None]
        if gradients.bias is not None:
            gradients.bias.add_((probabilities * chunk_grad_output).sum(0))
        probabilities = probabilities.to(dtype)
        scaled_states = (hidden_states[chunk] * chunk_grad_output).to(dtype)
        gradients.hidden_states[chunk] = (probabilities @ output_layer.weight) * chunk_grad_output
        if dtype == torch.float32:
            gradients.weight.addmm_(probabilities.T, scaled_states)
        else:
            gradients.weight.add_(probabilities.T @ scaled_states)
    return log_partition, predicted_ids, gradients


class _LogPartition(torch.autograd.Function):
    """The log-partition, with the logits recomputed in the backward pass."""

    @staticmethod
    def forward(ctx: Any, hidden_states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(hidden_states, weight, bias)
        ctx.dtype = _get_matmul_dtype(hidden_states)
        log_partition, _, _ = _compute_chunked_logsumexp(hidden_states, weight, bias, ctx.dtype, None)
        return log_partition

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        hidden_states, weight, bias = ctx.saved_tensors
        _, _, gradients = _compute_chunked_logsumexp(hidden_states, weight, bias, ctx.dtype, grad_output)
        assert gradients is not None
        return tuple(gradients)


class _FusedLogPartition(torch.autograd.Function):
    """The log-partition and the argmax. The forward pass computes the gradients, and the backward pass scales them."""

    @staticmethod
    def forward(
        ctx: Any, hidden_states: Tensor, weight: Tensor, bias: Tensor | None, token_weights: Tensor, needs_grad: bool
    ) -> tuple[Tensor, Tensor]:
        log_partition, predicted_ids, gradients = _compute_chunked_logsumexp(
            hidden_states, weight, bias, _get_matmul_dtype(hidden_states), token_weights if needs_grad else None
        )
        if gradients is not None:
            ctx.save_for_backward(token_weights, *gradients)
        ctx.mark_non_differentiable(predicted_ids)
        return log_partition, predicted_ids

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor, _: Tensor) -> Any:
        token_weights, *gradients = ctx.saved_tensors
        # grad_output is token_weights times one common factor, which this projection recovers.
        factor = (grad_output * token_weights).sum() / token_weights.square().sum().clamp_min(1e-30)
        scaled_gradients = [None if gradient is None else gradient * factor for gradient in gradients]
        return *scaled_gradients, None, None
