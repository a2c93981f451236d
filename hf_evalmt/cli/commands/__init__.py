"""One module for each subcommand, with its help as the docstring, `add_arguments(parser)` and `run_command(args)`."""
