"""scikit-learn classes: they validate, call an algorithm and expose its result."""
