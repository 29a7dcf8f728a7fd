"""K-medoids: PAM, FasterPAM and CLARA. `kmedoids` is the whole fit."""
