"""Training in a few passes of mini-batches, for fits whose exact iterations would take long."""
