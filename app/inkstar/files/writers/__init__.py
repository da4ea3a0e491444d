"""Writers of spreadsheets and of rejected rows."""
