import numpy as np
import pytest
from sklearn.datasets import load_sample_image


@pytest.fixture(scope="session")
def photo():
    """160 x 107 pixels in some 13,000 colours."""
    pixels = np.ascontiguousarray(load_sample_image("china.jpg")[::4, ::4])
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def cutout(photo):
    """The photo with a transparent part, an opaque part, and a ramp between them."""
    alpha = np.clip(8 * (np.arange(photo.shape[1]) - 40), 0, 255).astype(np.uint8)
    return np.dstack([photo, np.broadcast_to(alpha, photo.shape[:2])])
