"""Using a finished model outside the workflow."""
