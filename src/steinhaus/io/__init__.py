"""Safe outputs, archives, the model file, and files of vectors, Parquet rows and images."""
