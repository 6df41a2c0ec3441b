"""What a run measures besides its rewards: exact metrics, and users' own."""
