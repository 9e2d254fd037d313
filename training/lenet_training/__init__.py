"""LeNet-5 in PyTorch, and how it is trained. Needs the `train` extra."""
