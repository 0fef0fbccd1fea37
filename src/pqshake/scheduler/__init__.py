"""Running the planned trials on a live testbed."""
