"""Finding the writing in a picture."""
