"""A model written out: as C++, TableGen or Python."""
