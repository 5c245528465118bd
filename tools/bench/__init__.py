"""`cargo xtask bench`: Tutti beside other MPI libraries."""
