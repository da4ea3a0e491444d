"""The pages. Apart from the session they only read; their buttons call the JSON API."""
