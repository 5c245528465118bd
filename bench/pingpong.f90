! Prints the median one-way time, in microseconds, of an 8-byte ping-pong between two ranks.
program pingpong
    use mpi_f08
    implicit none
    integer, parameter :: batches = 201, trips = 1000
    double precision :: times(batches), start, message
    integer :: rank, ranks, batch, trip

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    if (ranks /= 2) error stop 'pingpong needs 2 ranks'
    message = 0
    do batch = 1, batches
        start = MPI_Wtime()
        do trip = 1, trips
            if (rank == 0) call MPI_Send(message, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD)
            call MPI_Recv(message, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            if (rank == 1) call MPI_Send(message, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD)
        end do
        times(batch) = (MPI_Wtime() - start) / (2 * trips) * 1d6
    end do
    ! The median is the least time that more than half do not exceed.
    if (rank == 0) print '(f9.4)', minval(times, [(2 * count(times <= times(batch)) > batches, batch = 1, batches)])
    call MPI_Finalize()
end program
