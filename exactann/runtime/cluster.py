"""Reach a Dask cluster, by its scheduler's address or through the caller's own client."""

import contextlib
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from exactann.runtime.extras import require

CONNECT_SECONDS = 5


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Give a `distributed.Client`. Inside the block, work that the cluster gives up raises `ConnectionError`."""
    distributed = require("distributed", "dask", "work on Dask")
    with contextlib.ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str) and scheduler.strip():
            try:
                distributed.comm.resolve_address(scheduler)  # a client that fails on its address is slow to close
                client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except OSError as error:
                raise ConnectionError(f"{scheduler}: no Dask scheduler answers there ({error})") from None
            except ValueError as error:
                raise ValueError(f"{scheduler}: this is no address of a Dask scheduler ({error})") from None
            stack.callback(client.close)
        elif not isinstance(scheduler, distributed.Client):
            raise ValueError(f"scheduler must be an address or a distributed.Client; got {scheduler!r}")
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would die with a worker
        try:
            yield client
        except (CancelledError, distributed.KilledWorker) as error:
            raise ConnectionError(f"the Dask cluster gave the work up: {error}") from error
