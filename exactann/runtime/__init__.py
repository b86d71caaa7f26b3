"""How work runs: compiled, on threads, with progress, in a standard floating-point mode. No geometry."""
