"""Point sets held exactly, and the frame in which compiled code reads them as doubles."""
