"""The search for a lower inertia that follows the first run."""
