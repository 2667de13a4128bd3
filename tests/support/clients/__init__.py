"""Ways to talk to `moulin serve`."""
