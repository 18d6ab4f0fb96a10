"""The data key outlasts every rotation of the settings. Each `Vault` here stands for one server."""

import asyncio

import pytest

from workly.server.settings import Settings
from workly.store import data_keys
from workly.vault.vault import CannotDecrypt, Vault

OLD, NEW = {"signing_secret": "old"}, {"signing_secret": "new"}
ROTATING = NEW | {"signing_secret_previous": "old"}
KEYED, REKEYED = OLD | {"encryption_key": "first"}, OLD | {"encryption_key": "second"}
ROTATIONS = {
    "the signing secret": (OLD, ROTATING, NEW),
    "the encryption key": (KEYED, REKEYED | {"encryption_key_previous": "first"}, REKEYED),
    "a first encryption key": (OLD, KEYED | {"encryption_key_previous": "old"}, KEYED | NEW),
    "no more encryption key": (KEYED, OLD | {"encryption_key_previous": "first"}, OLD),
}
each_rotation = pytest.mark.parametrize(("before", "during", "after"), ROTATIONS.values(), ids=ROTATIONS)


@pytest.fixture
def start(db):
    async def start(settings):
        vault = Vault(db, Settings(**settings).key_wrapper())
        await vault.open()
        return vault

    return start


@pytest.fixture
def store(db):
    return lambda vault: db.transact(lambda sql: vault.encrypt(sql, "secret", "test"))


async def opens(vault, stored):
    return await vault.decrypt(stored, "test") == "secret"


@each_rotation
async def test_old_servers_may_restart_in_the_middle(start, store, before, during, after):
    stored = await store(await start(before))

    for settings in (during, before, after):
        assert await opens(await start(settings), stored)


@each_rotation
@pytest.mark.parametrize("maker", ["old", "new"])
async def test_the_key_may_be_made_in_the_middle(start, store, before, during, after, maker):
    servers = {"old": await start(before), "new": await start(during)}
    stored = await store(servers[maker])

    await servers["new"].watch_data_key()

    assert await opens(servers["old"], stored)
    assert await opens(await start(after), stored)


async def test_the_old_secret_opens_nothing_once_the_rotation_is_over(start, store):
    straggler = await start(OLD)
    assert await opens(straggler, await store(straggler))
    with pytest.raises(CannotDecrypt):
        await start(NEW)

    await start(ROTATING)
    vault = await start(NEW)

    with pytest.raises(CannotDecrypt):
        await start(OLD)
    assert await opens(vault, await store(straggler))


async def test_an_encryption_key_takes_over_from_the_signing_secret(start, store):
    stored = await store(await start(OLD))

    await start(KEYED)

    with pytest.raises(CannotDecrypt):
        await start(OLD)
    assert await opens(await start(KEYED | NEW), stored)


async def test_racing_servers_make_one_key(db, start, store):
    vaults = [await start(OLD) for _ in range(4)]
    assert await data_keys.read(db) is None

    for stored in await asyncio.gather(*map(store, vaults)):
        assert await opens(vaults[0], stored)


async def test_a_text_opens_only_whole_and_in_its_own_place(start, store):
    vault = await start(OLD)
    stored = await store(vault)

    for text, purpose in (stored, "other"), (stored[4:], "test"), ("", "test"), ("é", "test"):
        with pytest.raises(CannotDecrypt):
            await vault.decrypt(text, purpose)


async def test_a_key_that_a_restore_took_away_is_not_used(db, start, store):
    vault = await start(OLD)
    assert await opens(vault, await store(vault))
    await db.transact(lambda sql: sql.fetch("DELETE FROM data_keys"))

    stored = await store(vault)

    assert await opens(await start(OLD), stored) and await opens(vault, stored)
