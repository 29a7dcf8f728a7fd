"""What the calls on images share."""

import base64
import io

from PIL import Image

_SHOWN_SIDE = 1024


def image_html(image: Image.Image, description: str) -> str:
    """A copy for a notebook, no larger than a screen."""
    if max(image.size) > _SHOWN_SIDE:
        image = image.convert("RGBA")
        image.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    image.save(content := io.BytesIO(), "PNG")
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
