! Each way in which handles reach C, through the module MODULE: alone, in arrays of every sort of length, and in callbacks.
#ifdef HAS_HANDLE_TYPES
#define HANDLE(name) type(name)
#define STATUSES(n) type(MPI_Status) :: statuses(n)
#define TAG(i) statuses(i)%MPI_TAG
#else
#define HANDLE(name) integer
#define STATUSES(n) integer :: statuses(MPI_STATUS_SIZE, n)
#define TAG(i) statuses(MPI_TAG, i)
#endif
module witnesses
    use MODULE
    implicit none
    integer :: handled = MPI_SUCCESS
contains
    subroutine handler(comm, code)
        HANDLE(MPI_Comm) :: comm
        integer :: code, ierror
        call check(comm == MPI_COMM_WORLD, 'the communicator of a handler')
        call MPI_Error_class(code, handled, ierror)
    end subroutine

    subroutine delete(comm, key, value, extra, ierror)
        HANDLE(MPI_Comm) :: comm
        integer :: key, ierror
        integer(MPI_ADDRESS_KIND) :: value, extra
        call check(comm == MPI_COMM_SELF .and. key /= MPI_KEYVAL_INVALID, 'the owner of an attribute')
        handled = int(value + extra)
        ierror = MPI_SUCCESS
    end subroutine
end module

program handles
    use witnesses
    implicit none
    integer :: rank, ranks, ierror, i

    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call requests(3)
    call requests(40)
    call datatypes()
    call typed_exchanges()
    call callbacks()
    call MPI_Finalize(ierror)

contains

    subroutine requests(n)
        integer, intent(in) :: n
        HANDLE(MPI_Request) :: pending(n + 1)
        STATUSES(n + 1)
        integer, asynchronous :: got(n)
        integer :: indices(n + 1), done
        pending(n + 1) = MPI_REQUEST_NULL
        do i = 1, n
            call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), ierror)
        end do
        call MPI_Send(n, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, ierror)
        call MPI_Waitsome(n + 1, pending, done, indices, statuses, ierror)
        call check(done == 1 .and. indices(1) == n .and. pending(n) == MPI_REQUEST_NULL, 'the request that is complete')
        call check(pending(1) /= MPI_REQUEST_NULL, 'one that is not')
        do i = 1, n - 1
            call MPI_Send(i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, ierror)
        end do
        call MPI_Waitall(n + 1, pending, statuses, ierror)
        do i = 1, n - 1
            call check(got(i) == i .and. TAG(i) == i .and. pending(i) == MPI_REQUEST_NULL, 'all requests')
        end do
    end subroutine

    subroutine datatypes()
        HANDLE(MPI_Datatype) :: pair, record, parts(2)
        integer :: lengths(3), bytes
        integer(MPI_ADDRESS_KIND) :: offsets(2)
        offsets = [0, 8]
        call MPI_Type_contiguous(2, MPI_INTEGER, pair, ierror)
        call MPI_Type_create_struct(2, [1, 1], offsets, [pair, MPI_DOUBLE_PRECISION], record, ierror)
        call MPI_Type_get_contents(record, 3, 2, 2, lengths, offsets, parts, ierror)
        call MPI_Type_size(parts(1), bytes, ierror)
        call check(bytes == 8 .and. parts(2) == MPI_DOUBLE_PRECISION, 'the parts of a struct')
        call MPI_Type_free(record, ierror)
        call check(record == MPI_DATATYPE_NULL, 'a freed datatype')
    end subroutine

    subroutine typed_exchanges()
        HANDLE(MPI_Datatype) :: types(max(2, ranks))
        HANDLE(MPI_Comm) :: ring
        integer :: values(ranks), ones(max(2, ranks)), offsets(ranks), sides(2)
        integer(MPI_ADDRESS_KIND), parameter :: places(2) = [0, 4]
        types = MPI_INTEGER
        ones = 1
        values = rank
        offsets = [(4 * i, i = 0, ranks - 1)]
        call MPI_Alltoallw(MPI_IN_PLACE, ones, offsets, types, values, ones, offsets, types, MPI_COMM_WORLD, ierror)
        call check(all(4 * values == offsets), 'a type for each rank')
        call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
        call MPI_Neighbor_alltoallw([rank, rank], ones, places, types, sides, ones, places, types, ring, ierror)
        call check(all(sides == modulo([rank - 1, rank + 1], ranks)), 'a type for each neighbour')
    end subroutine

    subroutine callbacks()
        HANDLE(MPI_Errhandler) :: errhandler
        integer(MPI_ADDRESS_KIND) :: value
        integer :: key
        logical :: is_set
        call MPI_Comm_create_errhandler(handler, errhandler, ierror)
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, errhandler, ierror)
        call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, ierror)
        call check(handled == MPI_ERR_RANK, 'an error handler')
        call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete, key, 2_MPI_ADDRESS_KIND, ierror)
        call MPI_Comm_set_attr(MPI_COMM_SELF, key, 40_MPI_ADDRESS_KIND, ierror)
        call MPI_Comm_delete_attr(MPI_COMM_SELF, key, ierror)
        call check(handled == 42, 'a delete function')
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, value, is_set, ierror)
        call check(is_set .and. value == MPI_PROC_NULL, 'a predefined attribute')
    end subroutine
end program
