"""The `lenet` command: arguments and printing, no logic."""
