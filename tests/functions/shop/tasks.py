"""The functions. They note what they do in a folder, and wait there for files that a test makes."""

import asyncio
import os
import time
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

from asgiref.sync import sync_to_async

import workly
from workly import Context
from workly.sdk.functions import detached


@dataclass
class Invoice:
    customer: UUID
    total: Decimal
    due: date


def note(ctx, word):
    with Path(ctx.task_id).open("a") as notes:
        notes.write(f"{word}\n")


def is_open(ctx):
    return Path(f"{ctx.task_id}.gate").exists()


def wait_at_gate(ctx):
    note(ctx, "gate")
    while not is_open(ctx):
        time.sleep(0.02)


def define(app, queue):
    task = app.task(queue=queue)

    @task
    def bill(customer: UUID, prices: list[Decimal]) -> Invoice:
        return Invoice(customer, sum(prices), date(2030, 1, 2))

    @task
    async def text(length: int) -> str:
        return "x" * length

    @task(detached=True)
    def detached_text(length: int) -> str:
        return "x" * length

    @task
    async def like_the_orm() -> int:
        return await sync_to_async(len)("abc")

    detached_like_the_orm = task(name="detached_like_the_orm", detached=True)(like_the_orm.__wrapped__)

    @task
    def nap(ctx: Context):
        ctx.sleep("long", timedelta(days=1))

    @task(max_attempts=2)
    def ending(ctx: Context, how: str) -> int:
        if how == "snooze" and ctx.attempt > 3:
            return ctx.attempt
        raise {"raise": KeyError("k"), "fail": workly.Fail("no"), "snooze": workly.Snooze(0.01)}[how]

    detached_ending = task(name="detached_ending", detached=True, max_attempts=2)(ending.__wrapped__)

    @task
    def two_steps(ctx: Context) -> list[int]:
        first = ctx.step("first", lambda: note(ctx, "first") or os.getpid())
        ctx.progress(0.5, "halfway")
        wait_at_gate(ctx)
        try:
            return [first, ctx.step("second", lambda: note(ctx, "second") or os.getpid())]
        except Exception:
            note(ctx, "caught")
            raise
        finally:
            note(ctx, "left")

    detached_steps = task(name="detached_steps", detached=True)(two_steps.__wrapped__)

    @task(detached=True)
    async def detached_forever(ctx: Context):
        note(ctx, "began")
        try:
            await asyncio.Event().wait()
        finally:
            note(ctx, "left")

    @task
    def onboard(ctx: Context) -> list:
        ctx.step("mail", lambda: note(ctx, "welcome"))
        ctx.sleep("pause", timedelta(milliseconds=200))
        missed = ctx.wait_for("never", timeout=0.2)
        verified = ctx.wait_for("vérifié/ok")
        ctx.step("mail", lambda: note(ctx, "thanks"))
        return [missed, verified, ctx.wait_for("never")]

    @task
    def approval(ctx: Context):
        try:
            return ctx.wait_for("decision", timeout=1)
        finally:
            wait_at_gate(ctx)  # So that it suspends, and wakes, late.

    detached_onboard = task(name="detached_onboard", detached=True)(onboard.__wrapped__)

    @task
    def share(parts: int) -> Decimal:
        if parts == 0 and not Path("mended").exists():
            raise workly.Fail("no parts")
        return Decimal(1) / (parts or 1)

    @task(max_attempts=1)
    async def share_all(ctx: Context, counts: list[int]) -> list[Decimal]:
        return await ctx.map("all", share, counts)

    @task(max_attempts=1)
    def share_elsewhere(ctx: Context, other_queue: str) -> list[Decimal]:
        return ctx.map("all", share.using(queue=other_queue), [1, 2])

    @task(cron="0 3 29 2 *", detached=True)
    async def leap_report(ctx: Context) -> str:
        await ctx.step("count", lambda: note(ctx, "counted"))
        await ctx.sleep("pause", 0.2)
        return ctx.task_id

    return SimpleNamespace(**locals())


def served():
    """The app of a web process."""
    detached.LEASE_SECONDS, detached.HEARTBEAT_SECONDS = 5, 0.5  # The shortest lease that Workly gives.
    app = workly.App(os.environ["SHOP_URL"], name=os.environ["SHOP_NAME"])
    define(app, app.name)
    return app
