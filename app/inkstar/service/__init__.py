"""The use cases, which join a snapshot with live rows."""
