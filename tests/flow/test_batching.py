from itertools import count, islice, pairwise

import numpy as np
import pytest
import torch

from tdodif.data.maps import Flow
from tdodif.flow.batching import match_pairs


class Reporter:
    """A network whose flow is the grey levels of the two frames, and which logs its work."""

    def __init__(self):
        self.encoded, self.batches, self.threads = [], [], set()

    def encode(self, frames):
        self.encoded += frames[:, 0, 0, 0].tolist()
        return (frames[:, 0, 0, 0],)

    def match(self, far, near, size):
        self.batches.append(len(far[0]))
        self.threads.add(torch.get_num_threads())
        levels = torch.stack([far[0], near[0]], dim=1).numpy()
        return [Flow(np.tile(pair, (*size, 1)), np.ones(size)) for pair in levels]


def frames(levels, size=(4, 6)):
    return (np.full((*size, 3), level, np.uint8) for level in levels)


def two_sequences():
    yield from pairwise(frames(range(6)))
    yield from pairwise(frames(range(10, 13), size=(5, 3)))


def assert_two_sequences(flows, network):
    expected = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [10, 11], [11, 12]]
    assert [flow.vectors[0, 0].tolist() for flow in flows] == expected
    assert [flow.confidence.shape for flow in flows] == [(4, 6)] * 5 + [(5, 3)] * 2
    assert sorted(network.encoded) == [0, 1, 2, 3, 4, 5, 10, 11, 12]


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


def test_the_cpu_encodes_each_frame_once_and_gives_each_pair_one_thread(threads):
    network = Reporter()
    assert_two_sequences(list(match_pairs(network, torch.device("cpu"), two_sequences())), network)
    assert network.threads == set(network.batches) == {1}
    assert torch.get_num_threads() == threads


def test_a_gpu_takes_pairs_of_one_size_together(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    network = Reporter()
    assert_two_sequences(list(match_pairs(network, torch.device("cuda"), two_sequences())), network)
    assert network.batches == [5, 2]


def test_pairs_are_read_only_as_needed(threads):
    levels = count()
    flows = match_pairs(Reporter(), torch.device("cpu"), pairwise(frames(levels)))
    assert len(list(islice(flows, 6))) == 6
    assert next(levels) == 7
