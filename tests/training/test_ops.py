import pytest
import torch
from torch.nn import functional as F

from lenet_training import ops
from lenet_training.catalogue import C3_TABLE
from lenet_training.layers import SparseConv2d

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def arguments(op, device):
    generator = torch.Generator().manual_seed(0)

    def random(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64).to(device).requires_grad_()

    if op is ops.rbf:
        return random(3, 84), random(10, 84)
    return random(2, 6, 6, 7), random(60, 5, 5), random(16), SparseConv2d(6, C3_TABLE, 5).table.to(device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("op", [ops.sparse_conv2d, ops.rbf], ids=["sparse_conv2d", "rbf"])
class TestCustomOps:
    @pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
    def test_passes_opcheck(self, op, device):
        assert set(torch.library.opcheck(op, arguments(op, device)).values()) == {"SUCCESS"}

    def test_gradient_matches_finite_differences(self, op, device):
        assert torch.autograd.gradcheck(op, arguments(op, device), nondet_tol=1e-12)


def test_each_map_is_a_convolution_of_its_own_inputs_alone():
    maps, kernels, bias, table = arguments(ops.sparse_conv2d, "cpu")
    own_kernels = kernels.split([len(reads) for reads in C3_TABLE])
    one_by_one = [F.conv2d(maps[:, reads], own[None]) for reads, own in zip(C3_TABLE, own_kernels, strict=True)]
    torch.testing.assert_close(
        ops.sparse_conv2d(maps, kernels, bias, table), torch.cat(one_by_one, dim=1) + bias[:, None, None]
    )
