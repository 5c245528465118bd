! Tutti's own calls.
program extensions
    use mpi_f08
    implicit none
    double precision :: x(5), total
    logical :: is_done
    integer :: rank, ranks
    type(MPI_Request) :: request

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    x = [1d100, 7d0, 1d0, 7d0, -1d100]
    call MPIX_Sum_exact(x(::2), 3, MPI_DOUBLE_PRECISION, total, MPI_COMM_WORLD)
    call check(nint(total) == ranks, 'an exact sum')
    call MPIX_Dot_exact(x(::2), [1d0, 2d0, 1d0], 3, MPI_DOUBLE_PRECISION, total, MPI_COMM_WORLD)
    call check(nint(total) == 2 * ranks, 'an exact dot product')
    call MPI_Iallreduce(x(1 + 2 * rank), total, 1, MPI_DOUBLE_PRECISION, MPIX_SUM_EXACT_OP, MPI_COMM_WORLD, request)
    call MPIX_Wait_for(request, 100d0, is_done, MPI_STATUS_IGNORE)
    call check(is_done .and. (ranks /= 3 .or. abs(total - 1) < 0.5), 'an exact reduction, and a wait with a limit')
    call MPI_Finalize()
end program
