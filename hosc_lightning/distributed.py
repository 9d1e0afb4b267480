"""Dividing work among the processes of a distributed run."""

from collections.abc import Callable

from torch import Tensor, distributed


def get_world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def get_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_rank_slice(row_count: int, rank: int, world_size: int) -> slice:
    """Return the rows, of ``row_count``, that process ``rank`` of ``world_size`` takes."""
    return slice(row_count * rank // world_size, row_count * (rank + 1) // world_size)


def map_across_ranks(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """Return ``function(rows)`` on every rank, with each row computed by one. All must call it."""
    world_size = get_world_size()
    if world_size == 1 or len(rows) < world_size:
        return function(rows)
    rank_slice = get_rank_slice(len(rows), get_rank(), world_size)
    rank_result = function(rows[rank_slice])
    result = rank_result.new_zeros(len(rows), *rank_result.shape[1:], device=rows.device)
    result[rank_slice] = rank_result
    distributed.all_reduce(result)
    return result
