"""Runs the code blocks of Markdown pages in one interpreter and the current directory. `test_docs.py` starts it.

The blocks run in order, so a block can use the files of previous ones. Training stops after two steps.
"""

import argparse
import gc
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from accelerate.commands.config.config_args import load_config_from_file
from accelerate.commands.launch import launch_command_parser
from transformers import Trainer

from hf_evalmt.cli.main import main as run_cli
from hf_evalmt.engines.conversion_cache import get_or_create_conversion
from hf_evalmt.engines.post_editing import factory
from hf_evalmt.engines.post_editing.graph_format import GRAPH_FORMAT
from hf_evalmt.engines.protocols import UnsupportedModelError
from hf_evalmt.hub import export
from tests.support.server_process import start_server

ROOT = Path(__file__).parents[2]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OUTPUT_LANGUAGES = {"text", "json", "yaml"}  # blocks that show data or output, and are not run


class SnippetRunner:
    """Runs blocks. Servers stop when `exit_stack` closes; `skip_checkout_commands` skips `make` and benchmarks."""

    def __init__(self, exit_stack, skip_checkout_commands):
        self.exit_stack = exit_stack
        self.skip_checkout_commands = skip_checkout_commands
        self.server_urls = {}  # from the documented URL to the actual one

    def run_block(self, language, code, location):
        for documented_url, actual_url in self.server_urls.items():
            code = code.replace(documented_url, actual_url)
        if language == "python":
            exec(compile(code, location, "exec"), {})
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                self.run_command(shlex.split(line, comments=True))
        else:
            assert language in OUTPUT_LANGUAGES, f"unknown code block language {language!r}"

    def run_command(self, argv):
        match argv:
            case []:
                pass
            case [
                "hf-evalmt",
                "serve",
                *arguments,
            ]:  # on a free port, which replaces the documented one in later blocks
                port = arguments[arguments.index("--port") + 1] if "--port" in arguments else 5000
                server = self.exit_stack.enter_context(start_server(*arguments))
                self.server_urls[f"http://127.0.0.1:{port}"] = server.url
            case ["hf-evalmt", *arguments]:
                assert run_cli(arguments) == 0, argv
            case ["accelerate", "launch", *arguments]:  # needs GPUs: validate the launcher's arguments, run the rest
                self.run_command(["hf-evalmt", *parse_launch_arguments(arguments)])
            case ["make", target]:  # `make test` would run these tests again
                if not self.skip_checkout_commands:
                    subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True)
            case ["python", "-m", module, *arguments] if module.startswith("benchmarks"):  # takes many minutes
                if not self.skip_checkout_commands:
                    run_module_help(module, arguments)
            case ["python", script]:
                assert (ROOT / script).is_file()
            case ["python3.14", "-m", "venv", _] | ["source", ".venv/bin/activate"] | ["pip", "install", "."]:
                pass  # test_packaging.py installs the checkout
            case _:
                raise AssertionError(f"run_command has no case for {argv}")


def parse_launch_arguments(arguments):
    """Validate the arguments and config files of `accelerate launch`, and return the arguments of `hf-evalmt`."""
    launch_args = launch_command_parser().parse_args(arguments)
    assert launch_args.module
    assert launch_args.training_script == "hf_evalmt"
    for config_path in Path(launch_args.config_file).parent.glob("*.yaml"):
        assert load_config_from_file(str(config_path)).num_processes == 2
    return launch_args.training_script_args


def run_module_help(module, arguments):
    """Run `python -m module ... --help` in this interpreter."""
    with patch.object(sys, "argv", [module, *arguments, "--help"]):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as error:
            assert not error.code, f"{module} exited with {error.code}"


def train_two_steps(self, *args, original=Trainer.train, **kwargs):
    self.args.max_steps = 2
    self.args.eval_strategy = "no"
    self.args.save_strategy = "no"
    return original(self, *args, **kwargs)


def copy_cached_conversion(model_directory, output_directory, convert=factory.convert_to_onnx):
    """Replace `convert_to_onnx` in `export`, so that a model is converted at most once per test session."""
    settings = f"onnx {GRAPH_FORMAT}"
    entry = get_or_create_conversion(model_directory, settings, lambda target: convert(model_directory, target))
    shutil.copytree(entry, output_directory, dirs_exist_ok=True)


def reject_conversion(*_):
    """Replace `convert_to_onnx` in the engine factory, so that a post-editor without a cached conversion uses torch."""
    raise UnsupportedModelError("the documentation tests skip ONNX conversions")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--results", required=True, type=Path, help="JSON: each block's location, seconds and error")
    parser.add_argument("--skip_checkout_commands", action="store_true")
    args = parser.parse_args()

    gc.freeze()  # each `Trainer.train` runs a full garbage collection
    results = []
    with ExitStack() as stack:
        stack.enter_context(patch.object(Trainer, "train", train_two_steps))
        stack.enter_context(patch.object(export, "convert_to_onnx", copy_cached_conversion))
        stack.enter_context(patch.object(factory, "convert_to_onnx", reject_conversion))
        runner = SnippetRunner(stack, args.skip_checkout_commands)
        for page in args.pages:
            text = page.read_text("utf-8")
            for match in CODE_BLOCK_PATTERN.finditer(text):
                line_number = text.count("\n", 0, match.start()) + 1
                result = {"location": f"{page}:{line_number}", "error": None}
                start_time = time.process_time()
                try:
                    runner.run_block(match[1], match[2], result["location"])
                except (Exception, SystemExit):
                    result["error"] = traceback.format_exc()
                results.append(result | {"seconds": round(time.process_time() - start_time, 1)})
    args.results.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
