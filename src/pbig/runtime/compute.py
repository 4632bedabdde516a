"""Where torch runs: its device, and its threads away from the event loop."""

from concurrent.futures import ThreadPoolExecutor

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def torch_executor(workers: int, threads_each: int) -> ThreadPoolExecutor:
    torch.set_num_threads(threads_each)
    # OpenMP keeps its thread count for each calling thread.
    return ThreadPoolExecutor(workers, "torch", torch.set_num_threads, (threads_each,))
