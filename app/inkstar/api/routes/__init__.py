"""The routes: thin, each a call into a use case."""
