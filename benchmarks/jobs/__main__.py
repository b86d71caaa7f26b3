import sys

from benchmarks.jobs import main

main(sys.argv[1:])
