"""Thread pools, Dask clusters and subprocesses."""
