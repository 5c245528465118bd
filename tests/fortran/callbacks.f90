! `use mpi`: each kind of callback, MPI_BOTTOM, MPI_SIZEOF and the arguments of a spawn.
module subroutines
    use mpi
    implicit none
    integer :: handled = MPI_SUCCESS, converted = 0
contains
    subroutine multiply(in, inout, count, datatype)
        integer :: count, datatype, in(count), inout(count)
        call check(datatype == MPI_INTEGER, 'the type of an operation')
        inout = in * inout
    end subroutine

    subroutine handler(file, code)
        integer :: file, code, ierror
        call check(file == MPI_FILE_NULL, 'the file of a handler')
        call MPI_Error_class(code, handled, ierror)
    end subroutine

    subroutine query(extra, status, ierror)
        integer(MPI_ADDRESS_KIND) :: extra
        integer :: status(MPI_STATUS_SIZE), ierror
        status(MPI_TAG) = int(extra)
        ierror = MPI_SUCCESS
    end subroutine

    subroutine release(extra, ierror)
        integer(MPI_ADDRESS_KIND) :: extra
        integer :: ierror
        extra = -extra
        ierror = MPI_SUCCESS
    end subroutine

    subroutine cancel(extra, complete, ierror)
        integer(MPI_ADDRESS_KIND) :: extra
        logical :: complete
        integer :: ierror
        if (.not. complete) extra = extra + 1
        ierror = MPI_SUCCESS
    end subroutine

    subroutine add_extra(user, datatype, count, file, position, extra, ierror)
        integer :: user(*), datatype, count, file(*), ierror
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: extra
        call check(datatype == MPI_INTEGER, 'the type of a conversion')
        file(:count) = user(position + 1:position + count) + int(extra)
        converted = converted + count
        ierror = MPI_SUCCESS
    end subroutine

    subroutine extent_in_file(datatype, extent, extra, ierror)
        integer :: datatype, ierror, bytes
        integer(MPI_ADDRESS_KIND) :: extent, extra
        call check(extra == 100, 'the extra state of a representation')
        call MPI_Type_size(datatype, bytes, ierror)
        extent = bytes
    end subroutine
end module

program callbacks
    use subroutines
    implicit none
    integer :: ierror, parent, rank, ranks

    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call MPI_Comm_get_parent(parent, ierror)
    if (parent == MPI_COMM_NULL) then
        call operations()
        call requests()
        call files()
        call spawning()
    else
        call as_child()
    end if
    call MPI_Finalize(ierror)

contains

    subroutine operations()
        integer :: op, bytes, absolute
        integer, volatile :: values(2)
        integer(MPI_ADDRESS_KIND) :: address(1)
        call MPI_Op_create(multiply, .true., op, ierror)
        call MPI_Allreduce([2, 3], values, 2, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
        call check(all(values == [2, 3]**ranks), 'an operation')

        values = rank
        call MPI_Get_address(values(2), address(1), ierror)
        call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, ierror)
        call MPI_Type_commit(absolute, ierror)
        call MPI_Bcast(MPI_BOTTOM, 1, absolute, ranks - 1, MPI_COMM_WORLD, ierror)
        call check(all(values == [rank, ranks - 1]), 'MPI_BOTTOM')

        call MPI_Sizeof([1, 2, 3], bytes, ierror)
        call check(bytes == 4, 'MPI_SIZEOF of an array')
        call MPI_Sizeof((1.0, 0.0), bytes, ierror)
        call check(bytes == 8, 'MPI_SIZEOF of a scalar')
    end subroutine

    subroutine requests()
        integer(MPI_ADDRESS_KIND), volatile :: extra
        integer :: request, status(MPI_STATUS_SIZE)
        extra = 41
        call MPI_Grequest_start(query, release, cancel, extra, request, ierror)
        call MPI_Cancel(request, ierror)
        call MPI_Grequest_complete(request, ierror)
        call MPI_Wait(request, status, ierror)
        call check(status(MPI_TAG) == 42 .and. extra == -42, 'a generalized request')
    end subroutine

    subroutine files()
        ! The module of MPICH 4.0 does not declare this.
        external :: MPI_CONVERSION_FN_NULL
        integer :: errhandler, file, values(2)
        integer(MPI_OFFSET_KIND), parameter :: start = 0
        call MPI_File_create_errhandler(handler, errhandler, ierror)
        call MPI_File_set_errhandler(MPI_FILE_NULL, errhandler, ierror)
        call MPI_File_open(MPI_COMM_SELF, 'absent  ', MPI_MODE_RDONLY, MPI_INFO_NULL, file, ierror)
        call check(handled == MPI_ERR_NO_SUCH_FILE .and. ierror /= MPI_SUCCESS, 'an error handler')

        call MPI_Register_datarep('plus ', MPI_CONVERSION_FN_NULL, add_extra, extent_in_file, 100_MPI_ADDRESS_KIND, ierror)
        call MPI_File_open(MPI_COMM_SELF, 'file' // achar(65 + rank), MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file, ierror)
        call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, 'plus', MPI_INFO_NULL, ierror)
        call MPI_File_write_at(file, start, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
        call MPI_File_read_at(file, start, values, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
        call check(all(values == [101, 102]) .and. converted == 2, 'a data representation')
        call MPI_File_close(file, ierror)
        call check(file == MPI_FILE_NULL, 'a closed file')
    end subroutine

    subroutine spawning()
        character(4096) :: commands(2)
        character(8) :: arguments(2, 3)
        integer :: children
        call get_command_argument(0, commands(1))
        commands(2) = commands(1)
        arguments(1, :) = [character(8) :: ' a b', 'c', '']
        arguments(2, :) = [character(8) :: 'd', '', 'unseen']
        call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
            MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, ierror)
        call MPI_Comm_disconnect(children, ierror)
    end subroutine

    subroutine as_child()
        character(8) :: first
        call get_command_argument(1, first)
        call check(command_argument_count() == 2 - rank .and. first == merge('a b', 'd  ', rank == 0), 'arguments')
        call MPI_Comm_disconnect(parent, ierror)
    end subroutine
end program
