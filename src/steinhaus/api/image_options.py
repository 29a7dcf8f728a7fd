"""What the calls on images share."""

import base64
import io
from numbers import Integral
from typing import Any

from PIL import Image

from steinhaus.io.errors import InputError

_SHOWN_SIDE = 1024


def whole_number(flag: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{flag} takes a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def image_html(image: Image.Image, description: str) -> str:
    """A copy for a notebook, no larger than a screen."""
    if max(image.size) > _SHOWN_SIDE:
        image = image.convert("RGBA")
        image.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    image.save(content := io.BytesIO(), "PNG")
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
