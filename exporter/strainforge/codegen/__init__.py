"""From a Model to verified C: passes, then one template per operation."""
