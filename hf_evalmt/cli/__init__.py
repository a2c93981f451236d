"""The `hf-evalmt` command. Each subcommand imports heavy libraries only when it runs."""
