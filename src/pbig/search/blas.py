"""Holds NumPy's matrix products to one thread. On a step's small matrices, others only spin."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy  # noqa: F401 (it loads the library that is to be limited)
from threadpoolctl import ThreadpoolController


class _BlasThreads:
    """The limit is the whole process's, so the last thread that needs it lifts it."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._limit, self._holders = Lock(), ExitStack(), 0

    @contextmanager
    def one(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasThreads().one
