"""Work that threads share comes back in order, and so do its failures."""

from itertools import count, islice

import pytest

from svmcli.core.threads import parallel_stream, with_jobs


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_stream_keeps_its_order_and_draws_no_further_than_it_may(jobs):
    numbers = count()

    squares = with_jobs(jobs, lambda: list(islice(parallel_stream(lambda n: n * n, numbers, 5), 12)))

    assert squares == [n * n for n in range(12)] and next(numbers) == 15


def test_a_failure_in_an_item_comes_before_a_later_one_in_drawing():
    def items():
        yield from (2, 1, 0)
        raise KeyError

    with pytest.raises(ZeroDivisionError):
        with_jobs(4, lambda: list(parallel_stream(lambda n: 1 / n, items(), 8)))
