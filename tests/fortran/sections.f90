! `use mpi_f08`: array sections in every sort of call, and large counts.
program sections
    use mpi_f08
    implicit none
    integer, asynchronous :: a(6, 5, 4), b(6, 5, 4)
    integer :: original(6, 5, 4), expected(6, 5, 4), rank, ranks, i
    type(MPI_Request) :: request

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    original = reshape([(i, i = 1, size(a))], shape(a))
    call reductions()
    call every_prefix()
    call derived_types()
    call polymorphic(original(2, :4, 1))
    call windows_and_files()
    call mistakes()
    call MPI_Finalize()

contains

    subroutine reset()
        a = original
        b = -1
        expected = -1
    end subroutine

    subroutine reductions()
        call reset()
        expected(2, :, 1:2) = ranks * original(6:2:-1, 3, 2:4:2)
        call MPI_Allreduce(a(6:2:-1, 3, 2:4:2), b(2, :, 1:2), 10, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        call check(all(b == expected), 'a reduction')

        b(2, :, 1:2) = -1
        call MPI_Iallreduce(a(6:2:-1, 3, 2:4:2), b(2, :, 1:3), 10_MPI_COUNT_KIND, MPI_INTEGER, MPI_SUM, &
            MPI_COMM_WORLD, request)
        b(2, 1, 3) = 7
        expected(2, 1, 3) = 7
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check(all(b == expected), 'a nonblocking reduction, which leaves alone what it does not receive')

        expected = original
        call MPI_Allreduce_init(MPI_IN_PLACE, a(::2, 1, :), 12, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
        do i = 1, 2
            a(::2, 1, :) = a(::2, 1, :) + 1
            expected(::2, 1, :) = ranks * (expected(::2, 1, :) + 1)
            call MPI_Start(request)
            call MPI_Wait(request, MPI_STATUS_IGNORE)
            call check(all(a == expected), 'a persistent reduction')
        end do
        call MPI_Request_free(request)

        call reset()
        expected(1, :ranks, 1) = [(i, i = 0, ranks - 1)]
        call MPI_Allgather(rank, 1, MPI_INTEGER, b(1, :, 1), 1, MPI_INTEGER, MPI_COMM_WORLD)
        call check(all(b == expected), 'a gather')
    end subroutine

    subroutine every_prefix()
        integer :: flat(36), count, received
        type(MPI_Status) :: status
        do count = 0, size(flat)
            call reset()
            flat = reshape(original(2:4, 5:1:-2, :), shape(flat))
            flat(count + 1:) = -1
            expected(::2, :4, 2:) = reshape(flat, [3, 4, 3])
            call MPI_Irecv(b(::2, :4, 2:), size(flat), MPI_INTEGER, modulo(rank - 1, ranks), 0, MPI_COMM_WORLD, request)
            call MPI_Send(a(2:4, 5:1:-2, :), count, MPI_INTEGER, modulo(rank + 1, ranks), 0, MPI_COMM_WORLD)
            call MPI_Wait(request, status)
            call MPI_Get_count(status, MPI_INTEGER, received)
            call check(all(b == expected) .and. received == count, 'part of a section')
        end do
    end subroutine

    ! The displacements of a datatype count in the section as if it were contiguous.
    subroutine derived_types()
        type(MPI_Datatype) :: mixed
        integer :: got(6), bytes(6)
        integer(MPI_ADDRESS_KIND) :: position
        call reset()
        call MPI_Type_create_struct(2, [1, 2], [integer(MPI_ADDRESS_KIND) :: 12, 0], [MPI_REAL, MPI_INTEGER], mixed)
        call MPI_Type_commit(mixed)
        call MPI_Sendrecv(a(1, :, :), 2, mixed, 0, 0, got, 24, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
        call check(all(got == [19, 1, 7, 43, 25, 31]), 'a struct across a section')

        position = 0
        call MPI_Pack_external('external32', a(1, :, :), 2, mixed, bytes, 24_MPI_ADDRESS_KIND, position)
        call check(all(bytes == got * 2**24), 'a section in external32')
        call MPI_Type_free(mixed)
    end subroutine

    subroutine polymorphic(anything)
        class(*) :: anything(:)
        integer :: got(4)
        call MPI_Allreduce(anything, got, 4, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
        call check(all(got == [2, 8, 14, 20]), 'a section of class(*)')
    end subroutine

    subroutine windows_and_files()
        type(MPI_Win) :: win
        type(MPI_File) :: file
        call reset()
        call MPI_Win_create(a, 4_MPI_ADDRESS_KIND * size(a), 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
        call MPI_Win_fence(0, win)
        call MPI_Get(b(3, :, 2), 5, MPI_INTEGER, modulo(rank + 1, ranks), 10_MPI_ADDRESS_KIND, 5, MPI_INTEGER, win)
        call MPI_Win_fence(0, win)
        call MPI_Win_free(win)
        expected(3, :, 2) = [11, 12, 13, 14, 15]
        call check(all(b == expected), 'a get')

        call MPI_File_open(MPI_COMM_WORLD, 'file', MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file)
        call MPI_File_write_at_all(file, 16_MPI_OFFSET_KIND * rank, a(1, 1, :), 4, MPI_INTEGER, MPI_STATUS_IGNORE)
        call MPI_File_iread_at(file, 16_MPI_OFFSET_KIND * rank, b(6, 5, :), 4, MPI_INTEGER, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call MPI_File_close(file)
        expected(6, 5, :) = original(1, 1, :)
        call check(all(b == expected) .and. file == MPI_FILE_NULL, 'a file')
    end subroutine

    subroutine mistakes()
        type(MPI_Win) :: win
        integer :: code, class
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
        call MPI_Send(a(1, :, 1), 6, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, code)
        call MPI_Error_class(code, class)
        call check(class == MPI_ERR_COUNT, 'a count past the end of a section')
        call MPI_Win_create(a(1, :, 1), 20_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, code)
        call MPI_Error_class(code, class)
        call check(class == MPI_ERR_BUFFER, 'a window with gaps')
    end subroutine
end program
