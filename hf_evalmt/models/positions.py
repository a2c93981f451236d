"""Sinusoidal position embeddings and the relative position bias."""

import math

import torch
from torch import Tensor, nn


def compute_sinusoidal_embeddings(positions: Tensor, hidden_size: int) -> Tensor:
    """Convert `[...]` positions to `[..., hidden_size]`: all sines, then all cosines."""
    frequency_count = hidden_size // 2
    exponents = torch.arange(frequency_count, device=positions.device) * (-math.log(10000.0) / frequency_count)
    angles = positions[..., None] * torch.exp(exponents)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class RelativePositionBias(nn.Module):
    """T5's learned attention bias for each head and distance bucket (Raffel et al. 2020)."""

    def __init__(self, num_heads: int, num_buckets: int, max_distance: int, causal: bool) -> None:
        super().__init__()
        self.table = nn.Embedding(num_buckets, num_heads)
        self.max_distance = max_distance
        self.causal = causal

    def forward(self, distances: Tensor) -> Tensor:
        """Convert `[batch, queries, keys]` query minus key positions to a `[batch, heads, queries, keys]` bias."""
        if self.causal:
            bucket_count = self.table.num_embeddings
            magnitudes = distances.clamp_min(0)
        else:  # each direction has half of the buckets
            bucket_count = self.table.num_embeddings // 2
            magnitudes = distances.abs()
        # Distances below exact_count have one bucket each. Buckets for longer ones grow logarithmically.
        exact_count = bucket_count // 2
        log_ratios = torch.log(magnitudes.clamp_min(exact_count) / exact_count)
        log_fractions = log_ratios / math.log(self.max_distance / exact_count)
        log_buckets = (exact_count + (log_fractions * (bucket_count - exact_count)).long()).clamp_max(bucket_count - 1)
        buckets = torch.where(magnitudes < exact_count, magnitudes, log_buckets)
        if not self.causal:
            buckets = buckets + bucket_count * (distances < 0)
        return self.table(buckets).permute(0, 3, 1, 2).contiguous()
