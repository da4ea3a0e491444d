"""Diagnosis of a rating outside RATING_SCALE: is it one bad row, or is the whole file on another scale?"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from inkstar.data.scale import Scale
from inkstar.files.diagnostics import CellError, InvalidFileError
from inkstar.files.values import parse_rating

COMMON_SCALES = [Scale.parse(text) for text in ("0-1", "-1-1", "1-5", "0.5-5", "0-5", "1-10", "0-10", "0-20", "0-100")]
# With this many ratings above the maximum, they are not typing errors.
MIN_EXCEEDING_COUNT = 3
MIN_EXCEEDING_SHARE = 0.2


def infer_file_scale(cells: Iterable[Any], scale: Scale) -> Scale | None:
    """Return the narrowest common scale that contains all the ratings in `cells`, of which some are outside `scale`.

    Raises:
        InvalidFileError: The ratings inside `scale` would be misread too, so skipping the others is wrong:
            a thumb up would be one star of five, or 5 of 10 five stars.
    """
    counts: Counter[float] = Counter()
    for cell in cells:
        with suppress(CellError):
            if (rating := parse_rating(scale, cell)) is not None:
                counts[rating] += 1
    file_scale = next((common for common in COMMON_SCALES if counts and all(map(common.__contains__, counts))), None)
    if file_scale is None:
        return None
    exceeding_count = sum(count for rating, count in counts.items() if rating > scale.high)
    is_wider = exceeding_count >= max(MIN_EXCEEDING_COUNT, MIN_EXCEEDING_SHARE * counts.total())
    is_binary = file_scale.high == 1 and len(counts) > 1
    if is_wider or is_binary:
        raise InvalidFileError.create(
            "scale_mismatch", minimum=min(counts), maximum=max(counts), scale=str(scale), file_scale=str(file_scale)
        )
    return file_scale
