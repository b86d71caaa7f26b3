"""Tables of text and of Parquet."""
