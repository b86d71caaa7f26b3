"""Point formats, result formats and stored indexes."""
