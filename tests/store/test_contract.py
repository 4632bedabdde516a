"""What every store must do."""

import asyncio

import pytest

from pbig.runtime.settings import Settings
from pbig.runtime.tasks import stop
from pbig.store import interface as op
from pbig.store.backup import back_up
from pbig.store.lease import claim, lease
from pbig.store.redis import RedisStore
from pbig.store.restore import restore
from pbig.store.sqlite import SqliteStore
from tests.store.servers import Valkey


@pytest.fixture(scope="module")
def own_valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as server:
        assert "valkey_version" in server.client.info()
        yield server


@pytest.fixture(params=["sqlite", "redis", "valkey"])
def server(request):
    """An empty server, or None for SQLite."""
    if server := request.param != "sqlite" and request.getfixturevalue(f"own_{request.param}"):
        server.client.flushall()
    return server or None


@pytest.fixture
async def connect(server, tmp_path):
    """Opens further connections to one empty store."""
    opened = []

    async def connect():
        if server:
            opened.append(await RedisStore.open(server.url))
        else:
            opened.append(SqliteStore.open(tmp_path / "store.sqlite3"))
        return opened[-1]

    yield connect
    for store in opened:
        await store.close()


@pytest.fixture
async def store(connect):
    return await connect()


async def test_a_log_keeps_order_and_bytes(store):
    entries = [b"", b"\x00\xff", b"third"]
    assert await store.commit([op.Append("log", entry) for entry in entries])
    assert await store.read_log("log") == entries
    assert await store.read_log("log", 1) == entries[1:]
    assert await store.read_log("log", 1, 1) == entries[1:2]
    assert await store.read_log("log", 0, 0) == []
    assert await store.read_log("log", 3) == []
    assert await store.read_log("other") == []
    assert (await store.last_entry("log"), await store.last_entry("other")) == (b"third", None)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (op.LogLength("log", 1), True),
        (op.LogLength("log", 0), False),
        (op.LogLength("log", 2), False),
        (op.LogLength("absent", 0), True),
        (op.RecordIs("record", b"\x00a"), True),
        (op.RecordIs("record", b"\x00b"), False),
        (op.RecordIs("record", None), False),
        (op.RecordIs("absent", None), True),
        (op.RecordIs("absent", b""), False),
        (op.RecordIs("empty", b""), True),
        (op.RecordIs("empty", None), False),
    ],
)
async def test_a_commit_is_all_or_nothing(store, condition, holds):
    await store.commit([op.Append("log", b"a"), op.Put("record", b"\x00a"), op.Put("empty", b"")])
    writes = [op.Append("log", b"b"), op.Put("new", b"c"), op.IndexAdd("index", "d")]
    assert await store.commit(writes, when=[op.LogLength("log", 1), condition]) is holds
    found = (await store.read_log("log", 1), await store.get("new"), await store.page("index"))
    assert found == (([b"b"], b"c", ["d"]) if holds else ([], None, []))


async def test_one_of_many_racing_writers_wins(connect):
    stores = [await connect() for _ in range(4)]
    outcomes = await asyncio.gather(
        *(
            stores[i % 4].commit([op.Append("log", b"%d" % i)], when=[op.LogLength("log", 0)])
            for i in range(200)
        )
    )
    assert sum(outcomes) == 1
    assert await stores[0].read_log("log") == [b"%d" % outcomes.index(True)]


async def test_concurrent_calls_each_get_their_own_outcome(store):
    """One has a key that can't be encoded, which fails its own commit whole, and no other."""
    keys = [f"log{i}" for i in range(30)]
    commits = [
        store.commit([op.Append(key, key.encode())], [op.LogLength(key, i % 2)])
        for i, key in enumerate(keys)
    ]
    commits.insert(15, store.commit([op.Append(keys[1], b"half"), op.Put("\ud800", b"")]))
    outcomes = await asyncio.gather(*commits, return_exceptions=True)
    assert isinstance(outcomes.pop(15), UnicodeError)
    assert outcomes == [True, False] * 15
    logs = await asyncio.gather(*map(store.read_log, keys))
    assert logs == [[] if i % 2 else [key.encode()] for i, key in enumerate(keys)]


async def test_a_caller_that_gives_up_holds_up_no_other(store):
    commits = [asyncio.create_task(store.commit([op.Put(f"r{i}", b"")])) for i in range(20)]
    for commit in commits[::2]:
        await asyncio.sleep(0)
        commit.cancel()
    assert await asyncio.gather(*commits[1::2]) == [True] * 10
    assert [await store.get(f"r{i}") for i in range(1, 20, 2)] == [b""] * 10


async def test_each_kind_has_its_own_keys_and_deletion(store):
    await store.commit([op.Append("k", b"log"), op.Put("k", b"record"), op.IndexAdd("k", "m")])
    assert await store.increment("k", 60) == 1
    await store.commit([op.DeleteLog("k")])
    assert (await store.read_log("k"), await store.get("k")) == ([], b"record")
    await store.commit([op.DeleteRecord("k")])
    assert (await store.get("k"), await store.page("k")) == (None, ["m"])
    await store.commit([op.IndexRemove("k", "m"), op.IndexRemove("k", "never there")])
    assert await store.page("k") == []


async def test_pages_cover_an_index_once_in_byte_order(store):
    members = ["10", "9", "Z", "a", "a b", "é", "日本"]
    await store.commit([op.IndexAdd("index", member) for member in [*reversed(members), "a"]])
    pages, after = [], ""
    while page := await store.page("index", after, limit=3):
        pages.append(page)
        after = page[-1]
    assert pages == [members[:3], members[3:6], members[6:]]


async def test_a_lease_has_one_holder_until_it_expires(store):
    def take(holder, seconds):
        return store.commit([op.Put("lease", holder, seconds)], when=[op.RecordIs("lease", None)])

    assert await take(b"first", 60)
    assert not await take(b"second", 60)
    assert await store.commit([op.Put("lease", b"first", 0.01)], [op.RecordIs("lease", b"first")])
    await asyncio.sleep(0.03)
    assert await store.get("lease") is None
    assert await take(b"second", 60)


async def test_a_put_without_a_lifetime_clears_the_old_one(store):
    await store.commit([op.Put("k", b"a", 0.01), op.Put("k", b"b")])
    await asyncio.sleep(0.03)
    assert await store.get("k") == b"b"


async def test_a_counter_expires_from_its_first_increment(store):
    counts = await asyncio.gather(*(store.increment("long", 60) for _ in range(10)))
    assert sorted(counts) == list(range(1, 11))
    await store.increment("short", 0.01)
    await store.increment("long", 0.01)
    await asyncio.sleep(0.03)
    assert (await store.increment("short", 60), await store.increment("long", 60)) == (1, 12)


async def lifetime(store, key):
    (record,) = [record async for page in store.records() for record in page if record.key == key]
    return record.seconds


async def test_records_come_once_each(store):
    records = [op.Put(f"r{i:04}", b"%d" % i) for i in range(1000)]
    await store.commit([*records, op.Put("expired", b"", 0.001)])
    await asyncio.sleep(0.01)
    found = [record async for page in store.records() for record in page]
    assert sorted(found, key=lambda record: record.key) == records


async def test_a_backup_restores_into_the_other_backend(store, tmp_path, own_redis):
    members = [f"m{i:04}" for i in range(1200)]
    await store.commit(
        [
            *(op.Append("log", name.encode()) for name in members),
            *(op.IndexAdd("index*", name) for name in members),
            op.Put("kept", b"\xff\x00"),
            op.Put("lease", b"", 100),
        ]
    )
    (tmp_path / "old/models").mkdir(parents=True)
    (tmp_path / "old/models/a.json").write_text("{}")
    counts = await back_up(store, Settings(home=tmp_path / "old"), tmp_path / "backup.zip")
    assert counts == {"log": 1, "index": 1, "record": 2, "file": 1}
    own_redis.client.flushall()
    if isinstance(store, SqliteStore):
        other = await RedisStore.open(own_redis.url)
    else:
        other = SqliteStore.open(tmp_path / "other.sqlite3")
    await restore(other, Settings(home=tmp_path / "new"), tmp_path / "backup.zip")
    assert await other.read_log("log") == [name.encode() for name in members]
    assert [member async for member in op.members(other, "index*")] == members
    assert (await other.get("kept"), await lifetime(other, "kept")) == (b"\xff\x00", None)
    assert 0 < await lifetime(other, "lease") <= 100
    assert (tmp_path / "new/artifacts/releases/a/1.json").read_text() == "{}"
    await other.close()


async def test_a_snapshot_is_of_one_instant_while_others_write(connect):
    """Each commit moves a token on: its log, record and index entry go, and the next one's come."""
    store, writer, moves = await connect(), await connect(), 0

    def token(n):
        return [op.Append(f"l{n}", b"x"), op.Put(f"r{n}", b"x", 100), op.IndexAdd("i", str(n))]

    async def move_on():
        nonlocal moves
        while True:
            gone = [op.DeleteLog(f"l{moves}"), op.DeleteRecord(f"r{moves}")]
            gone.append(op.IndexRemove("i", str(moves)))
            await writer.commit([*gone, *token(moves + 1), op.Append("moves", b"%d" % moves)])
            moves += 1

    await store.commit([*token(0), *(op.Append(f"ballast{i}", b"") for i in range(200))])
    moving, seen = asyncio.create_task(move_on()), set()
    while len(seen) < 5:
        snapshot = await store.snapshot()
        seen.add(n := len(made := await snapshot.read_log("moves")))
        assert made == [b"%d" % i for i in range(n)]
        assert [key async for key in snapshot.keys("log") if key[0] == "l"] == [f"l{n}"]
        assert [key async for key in snapshot.keys("record")] == [f"r{n}"]
        assert (await snapshot.page("i"), await snapshot.read_log(f"l{n}")) == ([str(n)], [b"x"])
        assert 0 < await lifetime(snapshot, f"r{n}") <= 100
        await snapshot.close()
    await stop([moving])


async def test_a_lease_lasts_as_long_as_its_work(connect):
    store, rival = await connect(), await connect()
    async with lease(store, "lease", 1) as held:
        await asyncio.sleep(1.5)
        assert await claim(rival, "lease", 1) is None
        assert await store.commit([], [held])
    assert await claim(rival, "lease", 1)


async def test_an_index_can_be_read_by_the_beginnings_of_its_members(store):
    members = ["a-b:x:1", "a:x:1", "a:x:2", "a:y:1", "ab:x:1"]
    await store.commit([op.IndexAdd("index", member) for member in members])
    assert [group async for group in op.groups(store, "index")] == ["a-b", "a", "ab"]
    assert [group async for group in op.groups(store, "index", 2)] == [
        "a-b:x",
        "a:x",
        "a:y",
        "ab:x",
    ]
    assert await op.in_group(store, "index", "a", 2) == members[1:3]
    assert await op.in_group(store, "index", "a", 9) == members[1:4]
