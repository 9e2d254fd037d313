"""What a model is: its card, the files that ship, and a Triton repository."""
