"""The one interaction loop, and the curves that it records."""
