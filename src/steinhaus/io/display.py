"""How results show themselves: as a report, and in a notebook."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

_SHOWN_SIDE = 1024


class Reported:
    """A result with a report, which is also what a notebook displays."""

    def report(self, is_page: bool = True) -> str:
        """Return the content of report.html, or a fragment for another page."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self.report(is_page=False)


def write_report(result: Reported, path: Path) -> None:
    # A file's name may hold bytes that are not valid text.
    path.write_text(result.report(), encoding="utf-8", errors="backslashreplace")


def image_html(image: "Image.Image", description: str) -> str:
    """Return an <img> element for a notebook, no larger than a screen."""
    if max(image.size) > _SHOWN_SIDE:
        image = image.convert("RGBA")
        image.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    image.save(content := io.BytesIO(), "PNG")
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
