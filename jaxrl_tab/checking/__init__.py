"""Finding the faults in users' components, and naming the method that has each."""
