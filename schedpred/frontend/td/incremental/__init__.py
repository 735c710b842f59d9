"""Updates a cached import after an edit, by parsing only the files that have changed.

`outline` reads .td files lexically, `excerpt` makes a small program of the edited files and what
they use, `dependents` proves that no later statement can notice the edit, and `update` puts the
new records in place of the old. Each raises `NeedsFullParse` where it cannot be sure.
`kinship` tells which models a full parse has left as they were.
"""


class NeedsFullParse(Exception):
    """Its message is the reason."""
