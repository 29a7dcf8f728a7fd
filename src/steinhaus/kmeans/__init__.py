"""`KMeans` and `SphericalKMeans`, and the parts of them that other methods build on."""
