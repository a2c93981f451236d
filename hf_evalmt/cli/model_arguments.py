"""The arguments that configure a translator or a post-editor, and loading each model with them."""

import argparse
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..atomic_io import FilePath
from ..data.corpus import list_corpus_files
from ..formats.terminology import TermbaseFile, read_glossary
from .arguments import get_languages, parse_positive_int

if TYPE_CHECKING:
    from ..inference.post_editing.post_editor import PostEditor
    from ..inference.translator import Translator

_SHARED_MODEL_OPTIONS = ("num_beams", "batch_size", "device", "fp32", "memory")


def parse_conservativeness(text: str) -> float | None:
    """Return the number in `text`, or None for `off`."""
    if text == "off":
        return None
    with suppress(ValueError):
        if not math.isnan(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number or `off`, not {text!r}")


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model directory or Hub name")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu or cuda; default: a GPU if there is one")


def add_batch_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch_size", type=parse_positive_int, metavar="N", help="default: 32, or 256 on a GPU")


def add_decoding_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_size_argument(parser)
    add_device_argument(parser)
    parser.add_argument("--num_beams", type=parse_positive_int, metavar="N", help="default: the model's setting")
    parser.add_argument("--fp32", action="store_true", help="compute in float32, not the device's fastest precision")
    parser.add_argument("--glossary", metavar="FILE", help="do-not-translate terms, one per line")


def add_memory_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        metavar="CORPUS",
        help="a translation memory: an exact match is the result, and a post-editor also uses fuzzy matches",
    )


def add_post_editor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--termbase", metavar="FILE", help="a table or TBX file of terms and their translations")
    for side in ("source", "target"):
        parser.add_argument(f"--termbase_{side}_column", metavar="NAME", help=f"the termbase's column of {side} terms")
    parser.add_argument(
        "--conservativeness",
        type=parse_conservativeness,
        default=argparse.SUPPRESS,  # None means `off`, so the attribute must be absent by default
        metavar="X",
        help="a higher value edits less, and `off` accepts every edit; default: the value calibrated in training",
    )


def list_resource_files(args: argparse.Namespace) -> list[FilePath | None]:
    """Return the paths of the glossary, the termbase and the translation memory, where the command takes them."""
    paths: list[FilePath | None] = [args.glossary, getattr(args, "termbase", None)]
    if memory := getattr(args, "memory", None):
        paths += list_corpus_files(memory)
    return paths


def _get_model_options(args: argparse.Namespace, *extra_names: str) -> dict[str, Any]:
    """Return the constructor arguments that both models take, and those in `extra_names`."""
    options = {name: value for name, value in vars(args).items() if name in (*_SHARED_MODEL_OPTIONS, *extra_names)}
    return options | {
        "languages": get_languages(args),
        "glossary": read_glossary(args.glossary) if args.glossary else [],
    }


def load_translator(model_name: str, args: argparse.Namespace) -> "Translator":
    options = _get_model_options(args)  # before the slow import, so that a bad glossary fails at once

    from ..inference.translator import Translator

    return Translator(model_name, **options)


def load_post_editor(model_name: str, args: argparse.Namespace) -> "PostEditor":
    options = _get_model_options(args, "conservativeness")
    if args.termbase:
        options["termbase"] = TermbaseFile(args.termbase, args.termbase_source_column, args.termbase_target_column)

    from ..inference.post_editing.post_editor import PostEditor

    return PostEditor(model_name, **options)
