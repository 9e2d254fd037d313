"""The real Triton binary, started without Docker."""
