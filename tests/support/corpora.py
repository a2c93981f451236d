"""Synthetic corpora that a small model learns in seconds."""

import random

ENGLISH = ["one", "two", "three", "four", "five", "six", "seven", "eight"]
GERMAN = ["eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht"]
SMALL_POST_EDITOR_CONFIG = {
    "hidden_size": 32,
    "num_attention_heads": 2,
    "head_dim": 16,
    "ffn_dim": 48,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "predictor_layers": 1,
    "dropout": 0.0,
}


def generate_triplets(count, seed):
    """Return (src, mt, pe) rows of number words, translated word by word. The mt has `zwo` for `zwei`."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        indices = generator.sample(range(8), generator.randint(2, 5))
        source, target = (" ".join(words[index] for index in indices) for words in (ENGLISH, GERMAN))
        rows.append((source, target.replace("zwei", "zwo"), target))
    return rows


def _generate_pseudowords(consonants, vowels):
    return [first + vowel + second + vowel for first in consonants for vowel in vowels for second in consonants]


LEXICON = dict(zip(_generate_pseudowords("bdfgk", "aeiy"), _generate_pseudowords("lmnpr", "aeou"), strict=True))


def generate_lexicon_triplets(count, seed, lexicon=LEXICON):
    """Return rows over `lexicon`, by default of words rare enough to be terms. A quarter append a random word."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        words = generator.sample(sorted(lexicon), generator.randint(3, 4))
        mt = " ".join(map(lexicon.get, words))
        extra_word = generator.choice(sorted(lexicon.values()))
        rows.append((" ".join(words), mt, f"{mt} {extra_word}" if generator.random() < 0.25 else mt))
    return rows


def write_corpus(directory, train_count=600, dev_count=40, generate=generate_triplets):
    """Write train, dev and test splits, both as triplets and as parallel text."""
    for seed, (split, count) in enumerate({"train": train_count, "dev": dev_count, "test": 40}.items()):
        sources, mts, targets = zip(*generate(count, seed), strict=True)
        for suffix, lines in {"src": sources, "mt": mts, "pe": targets, "en": sources, "de": targets}.items():
            (directory / f"{split}.{suffix}").write_text("\n".join(lines) + "\n", "utf-8")
    return directory


def build_train_argv(task, corpus, output_directory, *flags):
    """Return the arguments of a `train` command on a corpus from `write_corpus`."""
    argv = ["train", "--task", task, "--train", corpus / "train", "--dev", corpus / "dev"]
    argv += ["--output_dir", output_directory, "--source_lang", "en", "--target_lang", "de"]
    argv += ["--max_tokens", 160, "--eval_steps", 0.5, "--dropout", 0]
    if task == "post-editing" and "--init_from" not in flags:
        for name, value in SMALL_POST_EDITOR_CONFIG.items():
            argv += [f"--{name}", value]
    return [str(argument) for argument in (*argv, *flags)]
