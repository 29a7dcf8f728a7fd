"""The one-call jobs that write outputs, and the model file."""
