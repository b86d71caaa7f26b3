"""Tables of text and of Parquet, and the rules that pick their coordinates."""
