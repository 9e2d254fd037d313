"""Running a model, in this process or on a server. Arrays in, arrays out."""
