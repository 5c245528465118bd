! `use mpi_f08` with mixed.c: handles, statuses and attributes pass between the languages.
program mixed
    use, intrinsic :: iso_c_binding, only: c_int
    use mpi_f08
    implicit none
    interface
        subroutine visit_c(comm, key, request, status, ignored) bind(C)
            import
            type(MPI_Comm) :: comm
            integer(c_int) :: key
            type(MPI_Request) :: request
            type(MPI_Status) :: status, ignored
        end subroutine
    end interface
    type(MPI_Comm) :: comm, copy
    type(MPI_Request) :: request
    type(MPI_Status) :: status
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key, bytes
    integer, asynchronous :: received
    logical :: flag
    class(*), allocatable :: anything, other

    call MPI_Init()
    call MPI_Comm_dup(MPI_COMM_SELF, comm)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(comm, key, 2_MPI_ADDRESS_KIND**40)
    call MPI_Irecv(received, 1, MPI_INTEGER, 0, MPI_ANY_TAG, comm, request)
    call visit_c(comm, key, request, status, MPI_STATUS_IGNORE)
    call MPI_Get_count(status, MPI_BYTE, bytes)
    call check(request == MPI_REQUEST_NULL .and. received == 17, 'a request that C completed')
    call check(status%MPI_TAG == 5 .and. bytes == 4, 'a status from C')

    call MPI_Comm_dup(comm, copy)
    call MPI_Comm_get_attr(copy, key, value, flag)
    call check(flag .and. value == 1234 .and. copy /= comm, 'an attribute from C')

    allocate (anything, source=comm)
    allocate (other, source=status)
    call check(storage_size(other) == storage_size(status) .and. .not. same_type_as(anything, other), 'polymorphic handles')
    call MPI_Finalize()
end program
