import random
import re

from workly.domain.ids import TASK, IdMaker, first_id_at


def test_an_id_is_a_prefix_and_a_ulid():
    # The time and its spelling are the example of the ULID specification.
    assert re.fullmatch(r"task_01ARYZ6S41[0-9A-HJKMNP-TV-Z]{16}", IdMaker().one(TASK, 1469918176385))


def test_ids_rise_whatever_the_clock_does():
    chance, maker, now, made = random.Random(1), IdMaker(), 1_800_000_000_000, []
    for _ in range(300):
        now += chance.choice([0, 0, 1, 1000, -500])
        count = chance.choice([0, 1, 1, 100, 1023, 2500])
        batch = maker.many(TASK, now, count)
        assert len(batch) == count
        made += batch
    assert made == sorted(set(made))
    assert set(map(len, made)) == {31}


def test_two_processes_do_not_collide_within_a_millisecond():
    assert (
        len({task_id for _ in range(200) for task_id in IdMaker().many(TASK, 1_800_000_000_000, 50)})
        == 10_000
    )


def test_a_bound_parts_ids_by_their_time():
    chance = random.Random(1)
    for _ in range(500):
        ms = chance.randrange(1, 2 ** chance.randint(1, 47))
        assert (
            first_id_at(TASK, -ms)
            <= first_id_at(TASK, ms)
            < IdMaker().one(TASK, ms)
            < first_id_at(TASK, ms + 1)
        )
