"""Compiling the loop and calling it: by this package's compiler, or by XLA."""
