! Passes the special addresses, through the module MODULE or else through mpif.h. It is built as a plugin too.
subroutine use_sentinels() bind(C)
#ifdef MODULE
    use MODULE
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
#ifdef HAS_HANDLE_TYPES
    type(MPI_Comm) :: graph
    type(MPI_Request) :: requests(1)
#else
    integer :: graph, requests(1)
#endif
    integer :: ranks, total(1), got(1), none(0), sources, destinations, ierror
    integer(MPI_ADDRESS_KIND) :: address
    logical :: is_weighted

    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    total = 5
    call MPI_Allreduce(MPI_IN_PLACE, total(1), 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(total(1) == 5 * ranks, 'MPI_IN_PLACE')
    call MPI_Get_address(MPI_BOTTOM, address, ierror)
    call check(address == 0, 'MPI_BOTTOM')

    call MPI_Sendrecv(total, 1, MPI_INTEGER, 0, 7, got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
    call check(all(transfer(MPI_STATUS_IGNORE, none) == 0), 'MPI_STATUS_IGNORE')
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, requests(1), ierror)
    call MPI_Send(total, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, ierror)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, ierror)
    call check(all(transfer(MPI_STATUSES_IGNORE, none) == 0), 'MPI_STATUSES_IGNORE')

    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, MPI_INFO_NULL, &
        .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, sources, destinations, is_weighted, ierror)
    call check(.not. is_weighted, 'MPI_UNWEIGHTED')
    call MPI_Comm_free(graph, ierror)
end subroutine
