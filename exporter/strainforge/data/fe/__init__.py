"""From finite-element results for unit load cases to a training table."""
