"""The default token budget of a batch, which depends on the device."""

import torch
from transformers import PreTrainedConfig, TrainingArguments

MAX_SMALL_HIDDEN_SIZE = 256
_MAX_GPU_TOKENS = 16384
_MIN_STEPS_PER_EPOCH = 250  # the default learning rates and epoch counts were tuned with about this many or more
_ACTIVATION_MEMORY_FRACTION = 0.25


def get_cpu_token_budget(config: PreTrainedConfig) -> int:
    """Return the default `max_tokens` on a CPU, where larger batches are no faster for each token."""
    if config.warm_started:
        return 1024
    return 2048 if config.hidden_size <= MAX_SMALL_HIDDEN_SIZE else 4096


def get_max_token_budget(config: PreTrainedConfig, args: TrainingArguments) -> int:
    """Return the largest default `max_tokens` that the device's memory allows, a power of two."""
    token_budget = get_cpu_token_budget(config)
    if args.device.type != "cuda":
        return token_budget
    memory_bytes = torch.cuda.get_device_properties(args.device).total_memory * _ACTIVATION_MEMORY_FRACTION
    bytes_per_token = 4 * max(512, config.hidden_size) ** 2  # an estimate: depth grows with width
    while 2 * token_budget <= min(_MAX_GPU_TOKENS, memory_bytes / bytes_per_token):
        token_budget *= 2
    return token_budget


def get_default_token_budget(config: PreTrainedConfig, args: TrainingArguments, corpus_token_count: int) -> int:
    """Return the default `max_tokens`: as large as the device allows, while an epoch keeps enough optimizer steps."""
    token_budget = get_max_token_budget(config, args)
    tokens_per_batch = corpus_token_count / (_MIN_STEPS_PER_EPOCH * args.world_size * args.gradient_accumulation_steps)
    while token_budget > max(tokens_per_batch, get_cpu_token_budget(config)):
        token_budget //= 2
    return token_budget
