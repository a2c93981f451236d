"""Small random models, their tokenizers, and batches of token ids."""

import json
import random
import string
from functools import partial

import torch
import transformers

from hf_evalmt import CopyAPEConfig, CopyAPEForConditionalGeneration, EvalMTForConditionalGeneration
from hf_evalmt.training.data_loader import Collator
from tests.support.corpora import ENGLISH, GERMAN, SMALL_POST_EDITOR_CONFIG, generate_triplets

FAMILIES = ["marian", "bart", "mbart", "m2m_100", "nllb", "t5", "mt5"]
ENCODER_FAMILIES = ["bert", "xlm-roberta"]


def create_base_model(family, vocab_size=40, **settings):
    if family in ENCODER_FAMILIES:
        shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
        shape |= {"initializer_range": 0.3, "type_vocab_size": 2 if family == "bert" else 1, "vocab_size": vocab_size}
        return transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.for_model(family, **shape)).eval()
    if family in ("t5", "mt5"):
        shape = {"d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 2, "num_decoder_layers": 2, "num_heads": 2}
        shape |= {"dropout_rate": 0.0, "decoder_start_token_id": 0}
    else:
        sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 24, "layerdrop": 0.0}
        shape = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sides.items()}
        shape |= {"d_model": 16, "dropout": 0.0, "attention_dropout": 0.0, "init_std": 0.3}
        shape |= {"max_position_embeddings": 256, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    model_type = "m2m_100" if family == "nllb" else family
    config = transformers.AutoConfig.for_model(model_type, vocab_size=vocab_size, **(shape | settings))
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()


def _train_sentencepiece(directory, model_type):
    import sentencepiece

    lines = [text for row in generate_triplets(100, 0) for text in row] + [string.ascii_letters]
    with open(directory / "pieces.spm", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=file,
            model_type=model_type,
            vocab_size=70 if model_type == "unigram" else 90,
            hard_vocab_limit=False,
            minloglevel=2,
        )
    model = sentencepiece.SentencePieceProcessor(str(directory / "pieces.spm"))
    return str(directory / "pieces.spm"), [model.id_to_piece(index) for index in range(3, len(model))]


def _create_tokenizer(family, directory, target_tokens):
    letters = ["▁", *string.ascii_letters, *"ü.:"]
    pieces = [(letter, -9.0) for letter in letters] + [(f"▁{word}", -3.0) for word in ENGLISH + GERMAN]
    fairseq = ["<s>", "<pad>", "</s>", "<unk>"]
    if family in ("t5", "mt5"):
        return transformers.T5Tokenizer(vocab=[("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces], extra_ids=0)
    if family == "xlm-roberta":
        return transformers.XLMRobertaTokenizer(vocab=[(p, 0.0) for p in fairseq] + pieces + [("<mask>", 0.0)])
    if family == "bert":
        words = [
            "[PAD]",
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "[MASK]",
            *letters[1:],
            *(f"##{x}" for x in letters[1:-2]),
            *ENGLISH,
            *GERMAN,
        ]
        return transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}, do_lower_case=False)
    if family == "mbart":
        languages = transformers.models.mbart.tokenization_mbart.FAIRSEQ_LANGUAGE_CODES
        return transformers.MBartTokenizer(vocab=[(p, 0.0) for p in fairseq] + pieces + [(c, 0.0) for c in languages])
    if family in ("bart", "nllb"):
        vocab = {piece: index for index, piece in enumerate([*fairseq, "Ġ", *letters, "<mask>"])}
        if family == "bart":
            return transformers.BartTokenizer(vocab=vocab, merges=[])
        return transformers.NllbTokenizer(vocab=vocab, merges=[], extra_special_tokens=["eng_Latn", "deu_Latn"])
    spm, spm_pieces = _train_sentencepiece(directory, "unigram" if family == "marian" else "bpe")
    order = ["</s>", "<unk>", *spm_pieces, *target_tokens, "<pad>"] if family == "marian" else fairseq + spm_pieces
    (directory / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(order)}))
    if family == "marian":
        return transformers.MarianTokenizer(spm, spm, str(directory / "vocab.json"))
    return transformers.M2M100Tokenizer(str(directory / "vocab.json"), spm)


def save_backbone(family, directory, target_tokens=()):
    """Save a random model with its family's real tokenizer. `target_tokens` are a Marian's language tokens."""
    torch.manual_seed(0)
    tokenizer = _create_tokenizer(family, directory, target_tokens)
    settings = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    if family == "marian":
        settings |= {"decoder_start_token_id": tokenizer.pad_token_id, "forced_eos_token_id": None}
    if family == "t5":
        settings["task_specific_params"] = {"translation_en_to_de": {"prefix": "translate English to German: "}}
    size = len(tokenizer)
    if family == "m2m_100":
        size = max(tokenizer.lang_token_to_id.values()) + 1 + tokenizer.num_madeup_words
    model = create_base_model(family, size, **settings)
    if family == "marian":
        model.generation_config.bad_words_ids = [[tokenizer.pad_token_id]]
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def create_translator(family="m2m_100", **settings):
    settings = {"evaluator_dropout": 0.0, "evaluator_heads": 2, "evaluator_past": "predicted"} | settings
    return EvalMTForConditionalGeneration.from_translator(create_base_model(family), **settings)


def create_post_editor(**settings):
    model = CopyAPEForConditionalGeneration(CopyAPEConfig(**({"vocab_size": 40} | SMALL_POST_EDITOR_CONFIG | settings)))
    with torch.no_grad():  # so that no part is still at a neutral starting value
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def generate_id_rows(count, with_mt, seed=0):
    """Return rows of uneven length, with ids from 3 up and 2 as the end token."""
    generator = random.Random(seed)

    def sample_ids():
        return [generator.randrange(3, 12) for _ in range(generator.randint(1, 7))] + [2]

    return [
        {"input_ids": sample_ids() + (sample_ids() if with_mt else []), "labels": sample_ids()} for _ in range(count)
    ]


def collate_rows(rows, pad_id=1):
    return Collator(pad_id)(rows)


def compute_gradients(model, loss):
    parameters = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    gradients = torch.autograd.grad(loss, list(parameters.values()), allow_unused=True, materialize_grads=True)
    return dict(zip(parameters, gradients, strict=True))


MODEL_VARIANTS = {family: partial(create_translator, family) for family in FAMILIES if family != "nllb"} | {
    "kl": partial(create_translator, guidance="kl", evaluator_past="reference"),
    "soft": partial(create_translator, guidance="soft", use_faithfulness=False),
    "corrected decoder": partial(create_translator, "t5", evaluator_past="decoder"),
    "post-editor": create_post_editor,
    "alignment prior": partial(create_post_editor, use_alignment_prior=True, output_bias=True, position_type="learned"),
    "multi-source": partial(create_post_editor, interactive=False, separate_encoders=True, use_copynet=False),
    "warm form": partial(
        create_post_editor,
        position_type="relative",
        norm_type="rms",
        predictor_input="encoder",
        scores_in_encoder=False,
        learn_score_strength=True,
    ),
}
