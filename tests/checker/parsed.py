"""A file of format 2 as the checker's own records, unchecked."""

from exactann.checker import format2
from exactann.checker.records import Limits


def parsed(path):
    with open(path, "rb") as file:
        file.read(len(format2.MAGIC))
        header, bodies = format2.read(file)
        return header, [format2.record(s, body, header, Limits(10**6, 10**6)) for s, body in enumerate(bodies)]


def records_of(path):
    return parsed(path)[1]
