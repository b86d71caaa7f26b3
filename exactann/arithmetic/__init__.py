"""Numbers in without loss, floats with proved error, and the one way to compare distances."""
