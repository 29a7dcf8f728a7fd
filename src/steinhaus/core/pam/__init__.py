"""Partitioning around medoids, for `KMedoids` and for starts that resist outliers."""
