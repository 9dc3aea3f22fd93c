"""DeepEval's shapes, so that a program written for it runs with only its imports changed."""
