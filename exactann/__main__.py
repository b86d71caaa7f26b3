"""`python -m exactann` is the `exactann` command."""

import sys

from exactann.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
