"""A query or a table of a database to a sheet, without any change to the database."""
