"""How a job runs its tasks, in this process or on a Dask cluster. Importing this does not import distributed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

Future = Any  # Dask's, or a finished one of InlineTasks
_FAN_IN = 4


class Tasks(ABC):
    """A task may run twice, so it must be safe to repeat. Its large results go to the store."""

    @abstractmethod
    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, index: int = 0, after: Sequence[Future] = ()
    ) -> Future:
        """A future among the arguments is replaced by its result. The dashboard groups tasks by `name`."""

    @abstractmethod
    def result(self, future: Future) -> Any: ...

    @abstractmethod
    def finished(self, futures: Iterable[Future]) -> Iterator[Future]:
        """Each future as it succeeds. The first failure is raised, and the others are cancelled."""

    @abstractmethod
    def stream(self, name: str, function: Callable[..., Any], parts: Iterable[Any], *arguments: Any) -> Iterator[Any]:
        """The result of function(*arguments, part) for each part, in order. Only a few are held at a time."""

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Show the progress of the tasks that are submitted within, under this name."""
        return nullcontext()

    def show(self, figures: Mapping[str, str]) -> None:  # noqa: B027  without a dashboard, there is nothing to do
        """Put these named figures beside the present phase on the dashboard."""

    def map(
        self,
        name: str,
        function: Callable[..., Any],
        parts: Iterable[Any],
        *arguments: Any,
        after: Sequence[Future] = (),
    ) -> list[Future]:
        """A future of function(*arguments, part) for each part."""
        return [self.submit(name, function, *arguments, part, index=at, after=after) for at, part in enumerate(parts)]

    def reduce(self, name: str, combine: Callable[..., Any], futures: Sequence[Future], *arguments: Any) -> Future:
        """A tree of combine(*arguments, *results), whose shape depends on the number of futures alone."""
        level = 0
        while len(futures) > 1:
            level += 1
            groups = [futures[first : first + _FAN_IN] for first in range(0, len(futures), _FAN_IN)]
            futures = [
                self.submit(f"{name}-level{level}", combine, *arguments, *g, index=i) for i, g in enumerate(groups)
            ]
        return futures[0]

    def wait(self, futures: Iterable[Future]) -> None:
        for _ in self.finished(futures):
            pass

    def results(self, futures: Sequence[Future]) -> list[Any]:
        self.wait(futures)
        return [self.result(future) for future in futures]


class _Finished:
    def __init__(self, value: Any) -> None:
        self.value = value


class InlineTasks(Tasks):
    """Runs each task at once in the calling thread, for work that is shorter than starting a cluster."""

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, index: int = 0, after: Sequence[Future] = ()
    ) -> Future:
        return _Finished(function(*(given.value if isinstance(given, _Finished) else given for given in arguments)))

    def result(self, future: Future) -> Any:
        return future.value

    def finished(self, futures: Iterable[Future]) -> Iterator[Future]:
        return iter(futures)

    def stream(self, name: str, function: Callable[..., Any], parts: Iterable[Any], *arguments: Any) -> Iterator[Any]:
        return (function(*arguments, part) for part in parts)
