"""`logic` as Python and as English."""
