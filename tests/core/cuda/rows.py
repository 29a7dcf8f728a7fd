import numpy as np
import torch

from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import open_gpu


def on_gpu(array, dtype=None):
    return torch.from_numpy(np.array(array)).to(open_gpu()).to(dtype)


def on_host(tensor):
    return (
        (tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor)
        .cpu()
        .numpy()
    )


def dataset(X, weights=None, **options):
    return CudaDataset(on_gpu(X), open_gpu(), weights, **options)
