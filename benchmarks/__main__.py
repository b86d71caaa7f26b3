import importlib

SECTIONS = (
    "search awkward metrics updates drop_in predicates startup files scan audit delaunay chan clarkson proved graphs"
)

for name in SECTIONS.split():
    print(f"## {name}\n", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
