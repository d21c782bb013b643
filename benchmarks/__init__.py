"""Timings. Run them from the clone, on an idle machine."""
