import io
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from inkstar.data.records import Review
from inkstar.files.readers import detection
from tests.support.files import get_read_error, read_content


def build_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def test_column_types_are_converted(tmp_path):
    columns = {
        "user": [{"id": 7}, {"id": 8}],
        "item_id": pa.array(["007", "007"]).dictionary_encode(),
        "rating": pa.array([4.1, float("nan")], pa.float32()),
        "criteria.sound": [Decimal("3.5"), None],
        "created_at": pa.array([1_700_000_000_000_000_001, None], pa.timestamp("ns", "UTC")),
        "text": ["很好", None],
    }
    created_at = datetime.fromtimestamp(1_700_000_000, UTC)
    assert read_content(tmp_path, build_parquet(columns)).reviews == [
        Review(
            user_id=7, item_id="007", rating=4.1, criteria={"sound": 3.5}, created_at=created_at, text="很好"
        ).to_row(UTC),
        Review(user_id=8, item_id="007").to_row(UTC),
    ]


def test_errors(tmp_path, monkeypatch):
    content = build_parquet({"user": ["u", None], "item": ["m", "m"]})
    assert get_read_error(tmp_path, content).row_errors[0].location.row == 2
    assert get_read_error(tmp_path, content[:-20]).diagnostic.code == "damaged_file"
    monkeypatch.setattr(detection, "find_spec", lambda name: None)
    assert "inkstar[parquet]" in get_read_error(tmp_path, content).detail
