"""The media types of the static files."""

import mimetypes

STATIC_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".png": "image/png", ".svg": "image/svg+xml"}


def register_static_media_types() -> None:
    """Override the host's registry: Windows may map `.js` to text/plain, and browsers do not run such a script."""
    for extension, media_type in STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
