"""What a certificate claims, whether that is what the caller asked for, and that every site's record is tested."""

import contextlib
import operator
import os
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

from gmpy2 import mpq

from exactann.checker import format1, format2, shards
from exactann.checker.points import digest, exact_number, exact_points
from exactann.checker.proved import CertificateJob, judge
from exactann.checker.records import ClaimMismatch, Copy, Header, InvalidCertificate, Limits, Point, require

AnyPath = str | os.PathLike[str]

SHARD_BYTES = 1 << 16
_FEW_SHARDS = 8  # fewer than these are tested in less time than processes take to start


@dataclass(frozen=True)
class Claim:
    """For every query q: where no t on the list of s has (1+step)·|q−t| < |q−s|, no b has (1+eps)·|q−b| < |q−s|.

    Attributes
    ----------
    eps, step : Fraction
    sites : range
        Each s for which that has been proved: all of them, unless one shard was asked for.
    first_rival : int
        The claim holds for each b whose index is at least this. In a certificate of a walk, that is 0.
    proved : bool
        Whether code that is proved in Coq accepted it.
    checker : str or None
        Which such code ran: `exactann-check`, or the Python extracted from Coq.
    """

    eps: Fraction
    step: Fraction
    sites: range
    first_rival: int
    packed_lists: Sequence[Sequence[int]] = field(repr=False)
    """The same as `lists`, in 4 bytes for each entry."""
    checker: str | None = None

    @property
    def proved(self) -> bool:
        return self.checker is not None

    @cached_property
    def lists(self) -> list[list[int]]:
        """The list of each site."""
        return [list(members) for members in self.packed_lists]


def verify(
    points: Any,
    path: AnyPath,
    progress: Callable[[int], object] = lambda _: None,
    *,
    eps: Any = None,
    step: Any = None,
    lists: Sequence[Iterable[int]] | None = None,
    allow_containment: bool = False,
    shard: tuple[int, int] = (1, 1),
    workers: int = -1,
    scheduler: Any = None,
    proved: bool = False,
) -> Claim:
    """Check a certificate against your own points, and return the claim that it proves.

    Parameters
    ----------
    points : (n, d) numbers
        As they were given to the builder.
    path : path
        A certificate in any version of the format.
    progress : callable, optional
        Called with the number of sites in each shard that has passed.
    eps, step, lists : optional
        The file chooses its own claim. With these, it must imply yours: its eps is no larger, its step is no smaller,
        and each of its lists is within yours.
    allow_containment : bool
        Also take a certificate of `check_containment`. The points are then the site, `kept` and `others`.
    shard : (i, k)
        Test only the i-th of k runs of sites, counted from 1. The claim holds once all k have passed.
    workers : int
        The number of processes. -1 is one for each core.
    scheduler : distributed.Client, optional
        Test the shards on this Dask cluster.
    proved : bool
        Take the verdict from the checker that is proved in Coq. It runs on this machine, and takes no scheduler.

    Returns
    -------
    Claim

    Raises
    ------
    InvalidCertificate
        With the reason. Its subclass `ClaimMismatch` says that the file claims less than was asked for.

    Examples
    --------
    >>> import tempfile, exactann as ea
    >>> points = [[0], [1], [3]]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ea.DelaunayWalk(points).certificate().save(f"{folder}/proof.cert")
    ...     verify(points, f"{folder}/proof.cert", eps=0).lists
    [[1], [0, 2], [1]]
    """
    exact = exact_points(points)
    part, parts = map(operator.index, shard)
    if not 1 <= part <= parts:
        raise ValueError(f"shard must be (i, k) with 1 ≤ i ≤ k; got {shard}")
    if proved and scheduler is not None:
        raise ValueError("the proved checker takes no scheduler; to use several machines, give each a shard")
    if proved and os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} must be a plain file, since a proved check reads it more than once")
    workers, checker = shards.process_count(workers), None
    with _opened(path, exact) as (header, bodies):
        if header.first and not allow_containment:
            raise ClaimMismatch("its claim is 'containment', for one site's list: use verify_containment")
        limits = _match(header, exact)
        factors = _asked_factors(header, eps, step)
        if lists is not None and len(lists) != header.sites:
            raise ClaimMismatch(f"it has {header.sites:,} lists, and {len(lists):,} were given")
        sites = range(header.sites * (part - 1) // parts, header.sites * part // parts)
        if proved:
            lists = None if lists is None else [[int(t) for t in row if t >= 0] for row in lists]
            opened = partial(_opened, path, exact)
            job = CertificateJob(exact, os.path.abspath(path), opened, limits, *factors, lists, bool(allow_containment))
            is_long = os.path.getsize(path) >= _FEW_SHARDS * SHARD_BYTES * parts
            verdict = judge(job, workers if is_long else 1, (part, parts))
            if verdict.refused is None:
                checker = verdict.checker
                progress(len(sites))
        claimed = _Lists(header, exact, lists)
        runs = _shards(claimed.noting(bodies), range(0) if checker else sites)  # to say why Coq's checker refused
        with contextlib.closing(_outcomes(shards.Checker(exact, header, limits), runs, workers, scheduler)) as outcomes:
            for outcome in outcomes:
                require(outcome.fault is None, str(outcome.fault))
                progress(outcome.sites)
    require(checker or not proved, "the proved checker does not accept it")
    return Claim(Fraction(str(header.eps)), Fraction(str(header.step)), sites, header.first, claimed.packed, checker)


def verify_containment(site: Any, kept: Any, others: Any, path: AnyPath, *, proved: bool = False) -> Claim:
    """Check a certificate of `check_containment`: one site, whose list is `kept`, against `others`.

    Parameters
    ----------
    site, kept, others
        As they were given to `check_containment`.
    path : path
    proved : bool
        As for `verify`.

    Returns
    -------
    Claim

    Examples
    --------
    >>> import tempfile, exactann as ea
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ea.check_containment([0], [[2]], [[3]], eps=1).certificate.save(f"{folder}/proof.cert")
    ...     verify_containment([0], [[2]], [[3]], f"{folder}/proof.cert").step
    Fraction(1, 2)
    """
    listed = exact_points(kept, "kept")
    points = [*exact_points([site], "site"), *listed, *exact_points(others, "others")]
    claim = verify(points, path, allow_containment=True, proved=proved)
    if claim.first_rival != 1 + len(listed):
        raise ClaimMismatch("its list is not the kept points" if claim.first_rival else "its claim is 'walk'")
    return claim


@contextlib.contextmanager
def _opened(path: AnyPath, points: list[Point]) -> Iterator[tuple[Header, Iterator[bytes]]]:
    with open(path, "rb") as file:
        start = file.read(len(format2.MAGIC))
        if start == format2.MAGIC:
            yield format2.read(file)
        else:
            require(start.lstrip()[:1] in b"{", format1.NOT_A_CERTIFICATE)  # before reading it all
            yield format1.read(start + file.read(), len(points), len(points[0]) if points else 0)


def _match(header: Header, points: list[Point]) -> Limits:
    """Require that the certificate is for these points, and give the limits on its numbers that follow from them."""
    if header.digest != digest(points):
        if header.first:
            raise ClaimMismatch("it is for other points: a containment certificate needs the site, kept, then others")
        raise InvalidCertificate("it is for other points: their SHA-256 differs")
    require(header.n == len(points), "it is for another number of points")
    require(not points or header.d == len(points[0]), "it is for points of another dimension")
    limits = Limits.of(header, max((len(str(x)) for point in points for x in point), default=0))
    require(len(str(header.unit)) <= limits.tangent, "the unit is past the limit of its length")
    return limits


def _asked_factors(header: Header, eps: Any, step: Any) -> tuple[mpq, mpq]:
    """The caller's eps and step, or else the file's. The file must claim no less."""
    asked_eps = header.eps if eps is None else _factor(eps, "eps")
    asked_step = header.step if step is None else _factor(step, "step")
    if header.eps > asked_eps:
        raise ClaimMismatch(f"its eps is {header.eps}, which is more than {eps}")
    if header.step < asked_step:
        raise ClaimMismatch(f"its step is {header.step}, which is less than {step}")
    return asked_eps, asked_step


def _factor(value: Any, name: str) -> mpq:
    with contextlib.suppress(ValueError, OverflowError, AttributeError):
        if (factor := exact_number(value)) >= 0:
            return factor
    raise ValueError(f"{name} must be a finite number, at least 0; got {value!r}")


class _Lists:
    """The lists that a file claims, taken from its records as they go by."""

    def __init__(self, header: Header, points: list[Point], wanted: Sequence[Iterable[int]] | None) -> None:
        self.header, self.points, self.wanted = header, points, wanted
        self.packed: list[array[int]] = []

    def noting(self, bodies: Iterable[bytes]) -> Iterator[bytes]:
        header, reader = self.header, format1 if self.header.version == 1 else format2
        for s, body in enumerate(bodies):
            try:
                members = reader.members(s, body, header)
            except InvalidCertificate as fault:
                raise InvalidCertificate(f"site {s}: {fault}") from None
            self.packed.append(self.packed[members.original] if isinstance(members, Copy) else array("I", members))
            require(not header.first or members == list(range(1, header.first)), "its list is not the kept points")
            if self.wanted is not None:
                self._require_within(s, set(self.wanted[s]))
            yield body

    def _require_within(self, s: int, wanted: set[int]) -> None:
        """A copy of a point serves as well as the point, and a copy of the site is never a move, so is ignored."""
        if extra := set(self.packed[s]) - wanted:
            places = {self.points[t] for t in (s, *wanted) if 0 <= t < len(self.points)}
            for t in sorted(extra):
                if self.points[t] not in places:
                    raise ClaimMismatch(f"its list for site {s} has point {t}, which the given list lacks")


def _shards(bodies: Iterable[bytes], sites: range) -> Iterator[shards.Shard]:
    """The records of these sites, in runs. The whole file is read, to see that it is whole."""
    start, run, size = sites.start, [], 0
    for s, body in enumerate(bodies):
        if s in sites:
            run.append(body)
            size += len(body)
            if size >= SHARD_BYTES or s == sites[-1]:
                yield shards.Shard(start, run)
                start, run, size = s + 1, [], 0


def _outcomes(
    checker: shards.Checker, runs: Iterator[shards.Shard], workers: int, scheduler: Any
) -> Generator[shards.Outcome, None, None]:
    if scheduler is not None:
        if not hasattr(scheduler, "nthreads"):
            raise ValueError(f"scheduler must be a distributed.Client, such as Client(address); got {scheduler!r}")
        yield from shards.on_dask(checker, runs, scheduler)
        return
    ahead = list(islice(runs, _FEW_SHARDS))
    if workers == 1 or len(ahead) < _FEW_SHARDS:
        yield from map(checker.check, chain(ahead, runs))
    else:
        yield from shards.in_processes(checker, chain(ahead, runs), workers)
