"""What a model means: validation, lowering, hooks and scheduling classes."""
