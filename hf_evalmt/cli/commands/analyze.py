"""Run the papers' analyses of a translator or a post-editor, and write them as tables, JSON and plots."""

import argparse

from ..arguments import add_column_arguments, add_language_arguments, parse_positive_int
from ..model_arguments import add_device_argument, add_model_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--data", required=True, metavar="CORPUS", help="pairs or triplets, as for train")
    parser.add_argument("--output_dir", required=True, metavar="DIR", help="receives the tables, JSON and plots")
    parser.add_argument("--tokenized", action="store_true", help="scores split the text at spaces only")
    add_language_arguments(parser)
    add_column_arguments(parser)
    parser.add_argument("--embeddings", metavar="MODEL", help="the translator whose embeddings give cosine similarity")
    parser.add_argument("--tags", metavar="FILE", help="reference OK and BAD tags to score the Predictor against")
    parser.add_argument(
        "--line", type=parse_positive_int, metavar="N", help="the heat map's segment; default: the first edited one"
    )
    add_device_argument(parser)


def run_command(args: argparse.Namespace) -> None:
    from ...analysis.runner import AnalysisConfig, run_analysis

    options = {name: value for name, value in vars(args).items() if name != "command"}
    print(run_analysis(AnalysisConfig(**options)), end="")
