"""One file for each subcommand of `dosa`. Heavy imports wait until a command runs."""
