"""Small fits, in which one kernel seeds and then sweeps over rows that stay in the cache."""
