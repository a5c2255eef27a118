"""The bytes behind `read`, `write` and `edit`: encodings, documents, matching and safe saving."""
