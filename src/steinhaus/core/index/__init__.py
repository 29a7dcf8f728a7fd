"""An approximate index of the centres, for training and for first guesses at exact labels."""
