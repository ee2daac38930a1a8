"""A classifier for points on a spiral."""
