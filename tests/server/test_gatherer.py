import asyncio

from stageline.server.gatherer import Gatherer


class Workers:
    """Never answers a call that has the body `loop`."""

    def __init__(self):
        self.batches = []

    async def call(self, job, given):
        bodies = given if isinstance(given, list) else [given]
        self.batches.append(bodies)
        await asyncio.sleep(3600 if b"loop" in bodies else 0)
        return given


def test_requests_are_gathered_and_a_loop_holds_up_no_neighbour():
    async def check():
        workers = Workers()
        gatherer = Gatherer(workers, 100)
        assert await asyncio.gather(*map(gatherer.process, [b"a", b"b", b"c"])) == [b"a", b"b", b"c"]
        assert workers.batches == [[b"a"], [b"b", b"c"]]
        first, looping, neighbour = (asyncio.create_task(gatherer.process(body)) for body in (b"a", b"loop", b"c"))
        assert await asyncio.wait_for(asyncio.gather(first, neighbour), 60) == [b"a", b"c"]
        assert [b"loop", b"c"] in workers.batches and not looping.done()

    asyncio.run(check())
