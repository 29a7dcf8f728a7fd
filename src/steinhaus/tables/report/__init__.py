"""The templates and figures that the HTML reports share."""
