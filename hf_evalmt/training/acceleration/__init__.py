"""CUDA graphs, FSDP and runtime patches."""
