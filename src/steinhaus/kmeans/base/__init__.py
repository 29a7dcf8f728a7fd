"""Base classes, input checks and progress reports that the estimators share."""
