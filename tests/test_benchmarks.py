import pytest
import torch

from benchmarks.padded_hsrnn import PaddedHSRNN
from hsrnn_dist.models.hsrnn import HSRNN


@pytest.mark.parametrize("bucket", [None, 2])
def test_the_padded_peer_does_the_same_work_as_our_model(bucket):
    torch.manual_seed(0)
    model = HSRNN(20, 4, 6, 3, 3, 1, 0).double()
    batch = torch.randint(20, (17,)), torch.tensor([3, 1, 7, 2, 4]), torch.tensor([1, 3, 1])
    torch.testing.assert_close(PaddedHSRNN(model, bucket)(*batch), model(*batch))
