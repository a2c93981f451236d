"""Regenerate the marked sections of reference.md from the argument parsers and the docstrings.

Run `python docs/generate_reference.py`. The Python API is parsed, not imported, so this does not load torch.
"""

import argparse
import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import hf_evalmt
from hf_evalmt.cli.main import COMMANDS

REFERENCE_PATH = Path(__file__).with_name("reference.md")
PACKAGE_DIRECTORY = Path(hf_evalmt.__file__).parent
GENERATED_SECTION_PATTERN = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
DOCSTRING_SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Raises):\n", re.MULTILINE)
DOCSTRING_ENTRY_PATTERN = re.compile(r"^ {4}(\S[^:\n]*): (.*(?:\n {8}.*)*)", re.MULTILINE)

# The documented classes and functions in page order, each with the methods to document.
API_METHODS = {
    "PostEditor": ["__call__", "stream", "edit_xliff"],
    "PostEdit": ["word_scores", "get_tags", "edits", "to_dict"],
    "Translator": ["__call__", "stream", "translate_xliff"],
    "Translation": ["to_dict"],
    "Scorer": ["__call__", "stream"],
    "QualityEstimate": ["to_dict"],
    "SegmentMetadata": [],
    "PostEditingPipeline": [],
    "TranslationPipeline": [],
    "write_report": [],
    "score_corpus": [],
    "GenerationMetrics": [],
    "metric_path": [],
    "load_corpus": [],
    "mix_corpora": [],
    "encode_corpus": [],
    "new_post_editor": [],
    "new_student": [],
    "new_translator": [],
    "EvalMTTrainer": ["train", "save_model", "push_to_hub"],
    "CopyAPEForConditionalGeneration": ["from_backbone"],
    "CopyAPEConfig": [],
    "EvalMTForConditionalGeneration": ["from_translator"],
    "EvalMTConfig": [],
    "InputError": [],
}

type Definition = ast.ClassDef | ast.FunctionDef


def find_definition(name: str) -> Definition:
    """Return the only top-level class or function of the package that is called `name`."""
    pattern = re.compile(rf"^(class|def) {name}\b", re.MULTILINE)
    sources = (path.read_text("utf-8") for path in PACKAGE_DIRECTORY.rglob("*.py"))
    [source] = filter(pattern.search, sources)
    return index_definitions(ast.parse(source))[name]


def index_definitions(parent: ast.Module | Definition) -> dict[str, Definition]:
    return {node.name: node for node in parent.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(collapse_whitespace(cell).replace("|", r"\|") for cell in row) for row in [header, *rows]]
    lines.insert(1, " | ".join("---" for _ in header))
    return "\n".join(f"| {line} |" for line in lines)


def format_parameters(function: Definition) -> str:
    """Return the parameter list of `function` without `self`, annotations and the values of private defaults."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    parameters = re.sub(r"^(self|cls)\b(, )?|, \*\*?_+\b", "", ast.unparse(function.args))
    return re.sub(r"=_?[A-Z][A-Z_]+\b", "=...", parameters)


def format_docstring(definition: Definition) -> Iterator[str]:
    """Yield the Markdown paragraphs and tables for a Google-style docstring."""
    description, *sections = DOCSTRING_SECTION_PATTERN.split(ast.get_docstring(definition) or "")
    yield from map(collapse_whitespace, description.strip().split("\n\n"))
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Returns", "Raises"):
            yield f"{title}: {collapse_whitespace(text)}"
            continue
        entries = DOCSTRING_ENTRY_PATTERN.findall(text)
        rows = [(f"`{names.replace(', ', '`, `')}`", meaning) for names, meaning in entries]
        yield format_table(["Argument" if title == "Args" else "Attribute", "Meaning"], rows)


def generate_api() -> Iterator[str]:
    for name, method_names in API_METHODS.items():
        definition = find_definition(name)
        methods = index_definitions(definition)
        yield f"### {name}"
        function = definition if isinstance(definition, ast.FunctionDef) else methods.get("__init__")
        if function:
            yield f"`{name}({format_parameters(function)})`"
        yield from format_docstring(definition)
        for method in map(methods.__getitem__, method_names):
            is_property = "property" in map(ast.unparse, method.decorator_list)
            parameters = "" if is_property else f"({format_parameters(method)})"
            yield f"**`{name}.{method.name}{parameters}`**"
            yield from format_docstring(method)


def format_argument(action: argparse.Action) -> tuple[str, str]:
    """Return the usage and the help text of a command's argument."""
    value_name = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    words = [*action.option_strings]
    if action.nargs != 0:
        words.append(f"{value_name} ..." if action.nargs == "+" else value_name)
    prefix = "required; " if action.required and action.option_strings else ""
    return f"`{' '.join(words)}`", prefix + (action.help or "") % vars(action)


def generate_commands() -> Iterator[str]:
    for name, command in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        command.add_arguments(parser)
        yield f"### {name}"
        yield from map(collapse_whitespace, command.__doc__.split("\n\n"))
        yield format_table(["Argument", "Meaning"], map(format_argument, parser._actions))


def list_fields(class_name: str) -> Iterator[tuple[str, str, str]]:
    """Yield the name, default and help text of each field of a dataclass of arguments."""
    for node in find_definition(class_name).body:
        if not isinstance(node, ast.AnnAssign):
            continue
        if node.value.func.id == "_define_flag":
            help_text, *defaults = node.value.args
        else:
            *defaults, help_text = node.value.args
        default = re.sub(r"^Default\w+\((.*)\)$", r"\1", ast.unparse(defaults[0])) if defaults else "None"
        aliases = [f", `{keyword.value.value}`" for keyword in node.value.keywords if keyword.arg == "alias"]
        default_cell = "" if default in ("None", "''") else f"`{default}`"
        yield f"`--{node.target.id}`{''.join(aliases)}", default_cell, help_text.value


def generate_field_table(class_name: str) -> list[str]:
    return [format_table(["Flag", "Default", "Meaning"], list_fields(class_name))]


def update_reference(page: str) -> str:
    """Return `page` with the text of each generated section replaced."""
    blocks_by_section = {
        "commands": generate_commands(),
        "training": generate_field_table("EvalMTTrainingArguments"),
        "scripts": generate_field_table("ScriptArguments"),
        "api": generate_api(),
    }

    def render_section(match: re.Match[str]) -> str:
        return "\n\n".join([match[1].rstrip(), *filter(None, blocks_by_section[match[2]]), match[3]])

    return GENERATED_SECTION_PATTERN.sub(render_section, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=REFERENCE_PATH, help="default: reference.md itself")
    parser.parse_args().output.write_text(update_reference(REFERENCE_PATH.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
