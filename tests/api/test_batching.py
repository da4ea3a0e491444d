import asyncio

from inkstar.api.batching import RequestBatcher
from inkstar.errors import InvalidInputError, UnavailableError


def submit_concurrently(process, values):
    async def submit_all():
        batcher = RequestBatcher(process)
        return await asyncio.gather(*map(batcher.submit, values), return_exceptions=True)

    return asyncio.run(submit_all())


def test_concurrent_inputs_share_a_call_and_only_the_invalid_one_fails():
    batches = []

    def negate_values(values):
        batches.append(values)
        if 5 in values:
            raise InvalidInputError("5 is invalid")
        return [-value for value in values]

    results = submit_concurrently(negate_values, range(8))
    assert batches[0] == list(range(8))
    assert isinstance(results.pop(5), InvalidInputError)
    assert results == [0, -1, -2, -3, -4, -6, -7]


def test_outage_fails_the_whole_batch_without_a_retry():
    batches = []

    def raise_outage(values):
        batches.append(values)
        raise UnavailableError("the database is locked")

    assert [type(result) for result in submit_concurrently(raise_outage, range(3))] == [UnavailableError] * 3
    assert batches == [[0, 1, 2]]
