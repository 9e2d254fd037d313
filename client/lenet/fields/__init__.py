"""Reading a whole number in one pass.

Before the network: tell `ink` from paper, take out the `rulings` of a form, find the `line` of writing, and draw it
as a `strip`. After it: `decoding` turns the outputs into text, and `reading` decides whether to trust it.
"""
