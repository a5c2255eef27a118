"""Finding texts in SQLite, by words and by meaning. Facts and knowledge bases share it."""
