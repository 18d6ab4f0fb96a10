"""A function as it was registered, and one attempt at running it."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from workly.sdk.functions.context import AsyncContext, Context, SyncContext
from workly.sdk.functions.journal import Journal
from workly.sdk.functions.loading import Loader
from workly.sdk.functions.outcomes import ENDINGS, Failed, Outcome, raised, returned
from workly.sdk.functions.parameters import Parameters, result_loader
from workly.sdk.functions.threads import in_thread


class Definition:
    def __init__(
        self, function: Callable[..., Any], name: str, detached: bool, schedule: dict[str, Any] | None
    ) -> None:
        self.function, self.name, self.detached, self.schedule = function, name, detached, schedule
        self.is_async = inspect.iscoroutinefunction(function)

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.function, (Context, SyncContext, AsyncContext))

    @cached_property
    def load_result(self) -> Loader:
        return result_loader(self.function)

    def run(self, arguments: dict[str, Any], journal: Journal) -> Outcome:
        try:
            return returned(self._require_run(self.parameters.call(arguments, SyncContext(journal))))
        except (*ENDINGS, asyncio.CancelledError) as error:  # That comes out of its own `asyncio.run`.
            return raised(error, self.name, journal.attempt.task_id)

    async def run_in_thread(self, arguments: dict[str, Any], journal: Journal) -> Outcome:
        return await in_thread(self.run, arguments, journal)

    async def arun(self, arguments: dict[str, Any], journal: Journal) -> Outcome:
        context = AsyncContext(journal)
        try:
            return returned(await self.parameters.call(arguments, context))
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Nobody cancelled the function: it awaited something that was cancelled.
            outcome = raised(error, self.name, journal.attempt.task_id)
        except ENDINGS as error:
            outcome = raised(error, self.name, journal.attempt.task_id)
        # A reply that missed the task's timeout would turn a final failure into a retry.
        await context._finish_steps(may_wait=not isinstance(outcome, Failed) or outcome.retry)
        return outcome

    def _require_run(self, result: Any) -> Any:
        """Or the task would fail for good, as one whose work is done and whose result cannot be kept."""
        if inspect.iscoroutine(result) and inspect.iscoroutinefunction(inspect.unwrap(self.function)):
            result.close()
            raise TypeError(
                "The function has not run. A decorator's wrapper of an async def must be one too."
            )
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise TypeError("The function has not run, since it is a generator. Return a list.")
        return result
