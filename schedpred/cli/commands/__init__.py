"""One module for each command, under its name, with a function `run`."""
