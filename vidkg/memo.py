"""Keeping slow results in memory, for many threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class Memo:
    """Unlike with `lru_cache`, threads that want one value at once wait for one of them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            making, made = self._entries[key] = self._entries.pop(key, (threading.Lock(), []))
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        with making:
            if not made:
                made.append(make())
            return cast(Value, made[0])
