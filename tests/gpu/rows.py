import numpy as np
import torch

from steinhaus.engine.cuda.card import open_card
from steinhaus.engine.cuda.dataset import CudaDataset


def on_card(array, dtype=None):
    return torch.from_numpy(np.array(array)).to(open_card()).to(dtype)


def on_host(tensor):
    return (
        (tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor)
        .cpu()
        .numpy()
    )


def dataset(X, weights=None, **options):
    return CudaDataset(on_card(X), open_card(), weights, **options)
