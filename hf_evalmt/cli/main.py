"""The entry point: dispatches to a subcommand, and reports errors that the user can fix as one line."""

import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError
from .arguments import CommandParser, normalize_flag
from .commands import analyze, demo, distill, evaluate, export, post_edit, score, serve, synthesize, train, translate
from .interruptions import handle_interruptions, redirect_to_null
from .process_setup import set_up_process

COMMANDS = {
    "demo": demo,
    "train": train,
    "distill": distill,
    "translate": translate,
    "post-edit": post_edit,
    "evaluate": evaluate,
    "score": score,
    "analyze": analyze,
    "synthesize": synthesize,
    "export": export,
    "serve": serve,
}


def _dispatch_command(argv: Sequence[str]) -> None:
    parser = CommandParser(prog="hf-evalmt", description="Train and run translators and automatic post-editors.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = (command.__doc__ or "").partition("\n")[0]
        command.add_arguments(subparsers.add_parser(name, help=summary, description=command.__doc__))

    argv = [normalize_flag(argument) for argument in argv] or ["--help"]
    # These also take the flags of the trainer and the model, which need torch, so this parser only gives their help.
    if argv[0] in ("train", "distill") and "-h" not in argv and "--help" not in argv:
        set_up_process()
        COMMANDS[argv[0]].run_with_argv(argv[1:])
        return
    args, unknown_arguments = parser.parse_known_args(argv)
    if unknown_arguments:
        subparsers.choices[args.command].reject_argument(unknown_arguments[0])
    set_up_process()
    COMMANDS[args.command].run_command(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `hf-evalmt`.

    Args:
        argv: The arguments after the program name. Defaults to `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 1 on an input or I/O error, 130 on Ctrl-C, and 141 if the reader of a result
        closed its pipe. A closed standard error only discards the log.

    Raises:
        SystemExit: With the status 143 on SIGTERM and 129 on SIGHUP, after partial outputs are deleted.
    """
    with handle_interruptions():
        try:
            _dispatch_command(sys.argv[1:] if argv is None else argv)
            sys.stdout.flush()
        except BrokenPipeError:
            redirect_to_null(sys.stdout)
            return 141  # as the shell reports for a process that SIGPIPE ended
        except KeyboardInterrupt:
            print("hf-evalmt: interrupted", file=sys.stderr)
            return 130
        except (InputError, OSError) as error:
            print(f"hf-evalmt: {' '.join(str(error).splitlines())}", file=sys.stderr)
            return 1
    return 0
