"""File import and export, independent of SQL and HTTP."""
