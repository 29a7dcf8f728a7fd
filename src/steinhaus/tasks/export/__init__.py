"""Writing a model as one SQL query that labels the rows of a database table."""
