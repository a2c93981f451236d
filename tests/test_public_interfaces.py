"""The package neither uses nor overrides a private name of a library."""

import ast
import importlib
import inspect
from pathlib import Path

import hf_evalmt

PACKAGE_DIRECTORY = Path(hf_evalmt.__file__).parent
PROJECT_DIRECTORY = PACKAGE_DIRECTORY.parent
PACKAGE_PATHS = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
SCRIPT_PATHS = sorted((PROJECT_DIRECTORY / "training_scripts").glob("*.py"))
NAMED_TUPLE_MEMBERS = {"_asdict", "_fields", "_make", "_replace"}
# Transformers and Evaluate document these for the authors of models, pipelines and metrics.
MODEL_HOOKS = {"_attn_implementation", "_init_weights", "_no_split_modules", "_supports_sdpa", "_tied_weights_keys"}
DOCUMENTED_NAMES = NAMED_TUPLE_MEMBERS | MODEL_HOOKS | {"_forward", "_sanitize_parameters", "_compute", "_info"}


def is_private(name):
    return name.startswith("_") and name != "_" and not name.endswith("__") and name not in DOCUMENTED_NAMES


def is_instance_assignment(node):
    match node:
        case ast.Attribute(value=ast.Name("self" | "cls"), ctx=ast.Store()):
            return True
    return False


def find_private_members(tree):
    """Return the private methods, class attributes and instance attributes of the classes in `tree`."""
    names = set()
    for class_node in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for member in class_node.body:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                names.add(member.name)
            for target in filter(None, getattr(member, "targets", [getattr(member, "target", None)])):
                names |= {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
        names |= {node.attr for node in ast.walk(class_node) if is_instance_assignment(node)}
    return set(filter(is_private, names))


def iterate_used_names(tree):
    """Yield the line number and name of each attribute, keyword and absolute import, also in `getattr` strings."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                yield node.lineno, name
            case ast.Call(ast.Name("getattr" | "setattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
                yield node.lineno, name
            case ast.Import(aliases) | ast.ImportFrom(names=aliases, level=0):
                dotted_names = [getattr(node, "module", ""), *(alias.name for alias in aliases)]
                yield from ((node.lineno, name) for dotted_name in dotted_names for name in dotted_name.split("."))


def find_external_private_uses(tree_by_path):
    """Return `path:line: name` for each private name that is used, but that no class in these trees defines."""
    defined_names = set().union(*map(find_private_members, tree_by_path.values()))
    return [
        f"{path}:{line_number}: {name}"
        for path, tree in tree_by_path.items()
        for line_number, name in iterate_used_names(tree)
        if is_private(name) and name not in defined_names
    ]


def find_overridden_members(subclass, members):
    """Yield those of `members` that a library base class of `subclass` defines or assigns on its instances."""
    for base in subclass.__mro__[1:]:
        if base.__module__.partition(".")[0] not in ("hf_evalmt", "builtins"):
            try:
                source = inspect.getsource(base)
            except (OSError, TypeError):
                source = ""
            yield from (name for name in members if name in vars(base) or f"self.{name} =" in source)


def test_package_uses_no_private_library_name():
    paths = PACKAGE_PATHS + SCRIPT_PATHS
    tree_by_path = {path.relative_to(PROJECT_DIRECTORY): ast.parse(path.read_bytes()) for path in paths}
    assert find_external_private_uses(tree_by_path) == []


def test_package_overrides_no_private_library_name():
    violations = []
    for path in PACKAGE_PATHS:
        module_name = ".".join(path.relative_to(PROJECT_DIRECTORY).with_suffix("").parts)
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and node.bases and (members := find_private_members(node)):
                subclass = getattr(importlib.import_module(module_name), node.name)
                violations += [f"{node.name}.{name}" for name in find_overridden_members(subclass, members)]
    assert violations == []


def test_find_external_private_uses_detects_each_syntax():
    code = "from torch import _C\ntorch._foreach_add_(a)\ngetattr(rows, '_fingerprint')\nsave(_internal_call=True)"
    assert sorted(find_external_private_uses({"sample": ast.parse(code)})) == [
        "sample:1: _C",
        "sample:2: _foreach_add_",
        "sample:3: _fingerprint",
        "sample:4: _internal_call",
    ]


def test_find_overridden_members_detects_methods_and_attributes():
    from transformers import Trainer

    subclass = type("CustomTrainer", (Trainer,), {})
    members = {"_save", "_train_batch_size", "_custom"}
    assert set(find_overridden_members(subclass, members)) == {"_save", "_train_batch_size"}
