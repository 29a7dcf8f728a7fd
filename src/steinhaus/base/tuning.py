"""The constants of the cost model and the cache sizes. None of them changes a label."""

DEFAULT_MEMORY = 512 * 2**20
