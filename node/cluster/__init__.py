"""Has the workers of a Dask cluster rerun papers and gate updates. A job passes through four processes:

the daemon        `cluster` chooses a worker and retries, and `connection` talks to the client
the client        `client` talks to Dask, once `confining` has shut it in
Dask's worker     `worker` hands the job to a process of its own
that process      `job_process` tests the sandbox, and calls one of the `jobs`

Pickles go only down that list. What comes back to the daemon is JSON, as `messages` describes it.
"""
