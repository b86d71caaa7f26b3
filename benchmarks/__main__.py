import importlib

for name in ("search", "predicates", "startup", "scan", "audit", "chan", "clarkson"):
    print(f"## {name}\n", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
