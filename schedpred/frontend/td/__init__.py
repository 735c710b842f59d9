"""The TableGen importer."""
