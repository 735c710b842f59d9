"""Models in: Python, TableGen, snapshots and git revisions."""
