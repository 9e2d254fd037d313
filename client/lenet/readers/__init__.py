"""From images to answers, for each kind of model."""
