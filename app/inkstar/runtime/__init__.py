"""Process state that the API and the worker share."""
