"""One rank of a job that has no PyTorch."""

from array import array

import deep_ep
import primus_comm


def refused(kind, text, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"{call} did not fail")


assert deep_ep.Config(24).num_sms == 24
group = primus_comm.Group.from_env()
rank, size = group.rank, group.size
assert size == 3
values = array("f", [rank, 10 * rank])
group.all_reduce(values, "avg")
assert list(values) == [1, 10]
gathered = bytearray(2 * size)
group.all_gather(gathered, bytes([rank, 9]))
assert list(gathered) == [0, 9, 1, 9, 2, 9]
part = array("q", [0])
group.reduce_scatter(part, array("q", [rank, 2**60, -rank]), "sum")
assert part[0] == [3, 3 * 2**60, -3][rank]
group.reduce(part, 1, "min")
assert rank != 1 or part[0] == -3
group.broadcast(part, 1)
assert part[0] == -3
got = array("i", [0] * rank * size)
group.all_to_all(got, array("i", [rank] * 3), [rank] * size, [0, 1, 2])
assert list(got) == sorted([0, 1, 2] * rank)
group.exchange(
    [(values, (rank + 1) % size)], [(memoryview(gathered := bytearray(8)), (rank - 1) % size)]
)
assert gathered == values.tobytes()
with group.split(rank % 2) as half:
    assert half.size == 2 - rank % 2
refused(ValueError, "closed", half.barrier)
refused(ValueError, "does not fit", group.all_gather, bytearray(5), b"ab")
refused(ValueError, "writable", group.all_reduce, b"ab")
group.barrier()
if rank == 2:
    raise SystemExit(3)
refused(primus_comm.CommError, "rank 2 on ", group.barrier)
print("passed")
