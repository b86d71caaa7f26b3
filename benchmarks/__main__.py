import importlib

SEARCH = ["jobs", "search", "awkward", "metrics", "updates", "drop_in", "predicates", "startup", "files", "scan"]
OTHERS = ["audit", "delaunay", "chan", "epsilon", "clarkson", "walk", "proved", "graphs"]

for name in SEARCH + OTHERS:
    print(f"## {name}\n", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
