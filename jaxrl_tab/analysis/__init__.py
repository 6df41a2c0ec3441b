"""Reading a study: statistics and plots."""
