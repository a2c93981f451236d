import pytest
import torch
from datasets import Dataset

from hf_evalmt import new_translator
from tests.support.model_factories import save_backbone


@pytest.mark.parametrize("family", ["marian", "bart", "m2m_100"])
def test_new_translator_never_generates_unknown_token(family, tmp_path):
    corpus = Dataset.from_dict({"src": ["Open the file"], "tgt": ["Datei öffnen"]})
    model, tokenizer = new_translator(corpus, str(save_backbone(family, tmp_path)), source_lang="en", target_lang="de")

    def favor_unknown_token(module, inputs, logits):
        return logits.index_fill(-1, torch.tensor([tokenizer.unk_token_id]), 100.0)

    model.translator.get_output_embeddings().register_forward_hook(favor_unknown_token)
    inputs = tokenizer("Open the file", return_tensors="pt")
    assert tokenizer.unk_token_id in model.generate(**inputs, max_new_tokens=4, suppress_tokens=[])[0]
    assert tokenizer.unk_token_id not in model.generate(**inputs, max_new_tokens=4)[0]
