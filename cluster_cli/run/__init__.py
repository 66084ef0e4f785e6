"""One request to its results, for the shell and Python alike; batches, resuming, worker processes and Dask."""
