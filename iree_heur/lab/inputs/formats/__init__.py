"""What other tools write, one module for each."""
