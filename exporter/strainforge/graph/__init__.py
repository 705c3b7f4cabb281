"""The Model, its operations, lowering from estimators, and the model file."""
