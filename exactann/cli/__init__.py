"""Arguments in, text out; no geometry."""
