"""Prints what name.c does."""

from mpi4py import MPI

ranks = MPI.COMM_WORLD.allreduce(1)
if MPI.COMM_WORLD.rank == 0:
    print(MPI.Get_library_version()[:5], ranks)
