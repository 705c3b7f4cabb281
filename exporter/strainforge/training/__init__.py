"""Recipes, search, the comparison study, shrinking and gauge selection."""
