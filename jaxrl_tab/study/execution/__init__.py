"""Doing a study's runs in blocks, on this machine's workers or on a Dask cluster."""
