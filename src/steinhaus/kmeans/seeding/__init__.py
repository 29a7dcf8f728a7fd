"""The ways to choose starting centres."""
