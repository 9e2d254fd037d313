"""Files in and out: reading images, and writing safely."""
