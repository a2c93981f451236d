"""The DDP runs, with and without CUDA graphs, that `test_training_on_gpu.py` launches in two processes."""

import os
import sys
from pathlib import Path

import torch

from tests.gpu.test_training_on_gpu import train_and_record
from tests.training.distributed_worker import MODEL_FACTORIES

if __name__ == "__main__":
    directory = Path(sys.argv[1])
    backend = "nccl" if torch.cuda.device_count() > 1 else "gloo"
    if backend == "gloo":
        os.environ["LOCAL_RANK"] = "0"  # the index of the GPU
    settings = {"optim": "sgd", "learning_rate": 0.01, "gradient_accumulation_steps": 2, "ddp_backend": backend}
    results = {}
    for create_model in MODEL_FACTORIES:
        torch.manual_seed(0)
        model = create_model()
        graph_run, eager_run = (
            train_and_record(model, directory, cuda_graphs=cuda_graphs, **settings) for cuda_graphs in (True, False)
        )
        assert graph_run.trainer.args.world_size == 2
        assert graph_run.graph_count > 0
        results[create_model.__name__] = graph_run.gradients, eager_run.gradients
    if torch.distributed.get_rank() == 1:
        torch.save(results, directory / "results.pt")
    torch.distributed.destroy_process_group()
