"""From a picture of a field to a strip of ink."""
