! Prints what name.c does.
program name
    use mpi_f08
    implicit none
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: text
    integer :: length, rank, ranks
    call MPI_Init()
    call MPI_Get_library_version(text, length)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    if (rank == 0) print '(a, 1x, i0)', text(1:5), ranks
    call MPI_Finalize()
end program
