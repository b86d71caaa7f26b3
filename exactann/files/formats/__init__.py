"""Point clouds, meshes and other formats that have a header of their own."""
