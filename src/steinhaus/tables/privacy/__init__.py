"""What a report or a model may hold of a table's cells, as people pass those files on."""
