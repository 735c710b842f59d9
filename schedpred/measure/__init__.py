"""Times instructions on the host's CPU, and compares the results with a model."""
