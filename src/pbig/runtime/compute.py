"""The threads that run torch, away from the event loop."""

from concurrent.futures import ThreadPoolExecutor

import torch


def torch_executor(workers: int, threads_each: int) -> ThreadPoolExecutor:
    torch.set_num_threads(threads_each)
    # OpenMP keeps its thread count for each calling thread.
    return ThreadPoolExecutor(workers, "torch", torch.set_num_threads, (threads_each,))
