"""The TableGen export."""
