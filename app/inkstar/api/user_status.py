"""Batch the user lookups of concurrent recommendation requests into one query."""

import asyncio
from contextlib import suppress
from functools import partial

from sqlalchemy import QueuePool

from inkstar.api.batching import RequestBatcher
from inkstar.runtime.context import Runtime
from inkstar.service.histories import UserLookup, look_up_users
from inkstar.store.users import CacheVersion


class UserStatusBatcher(RequestBatcher[str, UserLookup]):
    """A request joins the next query, never a running one, so it sees every write committed before it arrived."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(partial(look_up_users, runtime))
        self._runtime = runtime
        self._cache_update_lock = asyncio.Lock()

    async def look_up_user(self, user_id: str) -> UserLookup:
        lookup = await self.submit(user_id)
        if self._is_cache_older(lookup.status.cache_version):
            await self._update_cache(lookup.status.cache_version)
        return lookup

    def _is_cache_older(self, version: CacheVersion) -> bool:
        return self._runtime.cache is not None and not self._runtime.cache.version.covers(version)

    async def _update_cache(self, version: CacheVersion) -> None:
        """Only the first request that sees a newer model waits for it to load; the others use the previous model."""
        cache = self._runtime.cache
        if cache and version.model_version > cache.version.model_version and self._cache_update_lock.locked():
            return
        async with self._cache_update_lock:
            if self._is_cache_older(version):
                await asyncio.to_thread(self._runtime.get_current_cache)

    async def _process_batch(self, batch: list[tuple[str, asyncio.Future[UserLookup]]]) -> None:
        if self._can_query_inline():
            # After an error, the base class repeats the query and reports the result to each request.
            with suppress(Exception):
                lookups = look_up_users(self._runtime, [user_id for user_id, _ in batch])
                for (_, future), lookup in zip(batch, lookups, strict=True):
                    if not future.cancelled():
                        future.set_result(lookup)
                return
        await super()._process_batch(batch)

    def _can_query_inline(self) -> bool:
        """With a free connection, a SQLite reader waits for no lock, and the query costs less than a thread switch."""
        database = self._runtime.database
        pool = database.engine.pool
        return database.is_sqlite and isinstance(pool, QueuePool) and pool.checkedout() < pool.size()
