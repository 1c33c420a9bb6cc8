import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.training.lanes import Schedule, deal, worker_of


def steps_of(schedule, epoch, worker=0, workers=1):
    return [
        [(stream, seat) for seat in seats[worker_of(seats, schedule.batch_size, workers) == worker]]
        for stream, seats in schedule.epoch(epoch)
    ]


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=3),
    st.integers(1, 9),
    st.integers(1, 4),
    st.integers(0, 3),
)
def test_steps_are_the_same_on_any_number_of_workers(sizes, batch_size, workers, epoch):
    schedule = Schedule(sizes, batch_size, length_groups=3, seed=1)
    alone = steps_of(schedule, epoch)
    shared = zip(*(steps_of(schedule, epoch, worker, workers) for worker in range(workers)), strict=True)
    assert [sorted(row for part in step for row in part) for step in shared] == list(map(sorted, alone))
    assert len(alone) == schedule.steps_per_epoch
    assert sorted(seat for step in alone for stream, seat in step if stream == 0) == list(range(sizes[0]))
    assert all(stream == number % len(sizes) for number, step in enumerate(alone) for stream, _ in step)


def test_an_auxiliary_stream_goes_on_where_the_last_epoch_stopped():
    schedule = Schedule([8, 24], 4, 1, seed=0)
    seats = [seat for epoch in range(3) for step in steps_of(schedule, epoch)[1::2] for _, seat in step]
    assert sorted(seats) == list(range(24))


def test_batches_are_of_like_length_and_change_every_epoch():
    lengths = np.random.default_rng(0).permutation(400)
    length_at = dict(zip(deal(lengths, 0), lengths, strict=True))
    schedule = Schedule([400], 10, length_groups=4, seed=0)
    first, second = (
        {frozenset(length_at[seat] for _, seat in step) for step in steps_of(schedule, e)} for e in (0, 1)
    )
    assert all(max(batch) - min(batch) < 100 for batch in first)
    assert not first & second
