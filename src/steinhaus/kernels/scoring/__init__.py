"""From a row to its exact label: `encode`, `scores`, `nearest`, and in doubt `distance`."""
