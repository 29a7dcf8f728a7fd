"""The inner loops for pixels and for boxes on images."""
