"""A study's folder: its format, its manifest, and the record of what computed its runs."""
