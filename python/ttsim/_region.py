"""Regions: the parts of a program that its user wants to see in a profile."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, TypeVar, cast

from . import _annotations, _ttnn

_Function = TypeVar("_Function", bound=Callable[..., Any])
#: Each launch repeats the names of its regions in the statistics.
_MOST_CHARACTERS = 200


class region:
    """Names a part of the program. Use `with ttsim.region("decode"):` or the decorator `@ttsim.region("decode")`.

    A launch belongs to the region in which it was enqueued, even if it runs later. Entering or leaving a region never
    waits for the device.

    Regions may be nested, and a name may be used many times. `ttsim exec --only PATTERN` times only the regions whose
    names match.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a region\'s name must be a str, as in ttsim.region("decode"), not {type(name).__name__}')
        self.name = name
        self._keys: list[int] = []

    def __enter__(self) -> None:
        _ttnn.attach()
        key = next(_annotations.keys)
        self._keys.append(key)
        _annotations.send("begin", lambda: {"key": key, "name": self.name[:_MOST_CHARACTERS]})

    def __exit__(self, *exception: object) -> None:
        key = self._keys.pop()
        _annotations.send("end", lambda: {"key": key})

    def __call__(self, function: _Function) -> _Function:
        """Wraps each call of `function` in the region. A generator or coroutine stays in it until it finishes."""

        def call(*arguments: object, **keywords: object) -> Any:
            with region(self.name):
                return function(*arguments, **keywords)

        def generate(*arguments: object, **keywords: object) -> Any:
            with region(self.name):
                return (yield from function(*arguments, **keywords))

        async def wait(*arguments: object, **keywords: object) -> Any:
            with region(self.name):
                return await function(*arguments, **keywords)

        if inspect.isasyncgenfunction(function):
            raise TypeError("a region cannot decorate an asynchronous generator; use `with` inside it")
        is_generator, is_coroutine = inspect.isgeneratorfunction(function), inspect.iscoroutinefunction(function)
        return cast(_Function, functools.wraps(function)(generate if is_generator else wait if is_coroutine else call))
