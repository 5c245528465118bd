! Steady heat flow in a square plate, on a Cartesian grid of any number of ranks. It gives the answer of heat.c.
!
!     cargo xtask run -n 4 examples/heat.f90 [points per side]
!
! One edge is held at sin(pi y) and the others at 0. Each rank relaxes a tile of the plate by red-black successive
! over-relaxation, and swaps the rim of its tile with its four neighbours after each colour. The rim is passed as
! array sections, so no datatype is needed for the two sides that are not contiguous.
program heat
    use, intrinsic :: iso_fortran_env, only: error_unit, real64
    use mpi_f08
    implicit none
    real(real64), parameter :: pi = acos(-1.0_real64), tolerance = 1e-10_real64

    type(MPI_Comm) :: grid
    ! This rank's part of the plate, indexed by its place there, with a halo of one point all round.
    real(real64), allocatable, asynchronous :: tile(:, :)
    integer :: first(2), last(2)
    ! The neighbours along each axis, or MPI_PROC_NULL at the plate's edge.
    integer :: before(2), after(2)
    integer :: n
    logical :: is_right = .true.

    call MPI_Init()
    n = points_per_side()
    call make_tile()
    if (grid /= MPI_COMM_NULL) then
        call solve()
        call MPI_Comm_free(grid)
    end if
    call MPI_Finalize()
    if (.not. is_right) stop 1

contains

    integer function points_per_side() result(points)
        character(32) :: argument
        integer :: failure
        argument = '200'
        if (command_argument_count() > 0) call get_command_argument(1, argument)
        read (argument, '(i32)', iostat=failure) points
        if (failure /= 0) points = 0
        if (points < 1 .or. points > 4000) then
            write (error_unit, '(a)') 'usage: heat [points per side, from 1 to 4000]'
            call MPI_Abort(MPI_COMM_WORLD, 1)
        end if
    end function

    elemental real(real64) function exact(x, y)
        real(real64), intent(in) :: x, y
        exact = sin(pi * y) * sinh(pi * (1 - x)) / sinh(pi)
    end function

    subroutine make_tile()
        integer :: ranks, dims(2), place(2), axis, j
        logical :: periods(2)
        dims = 0
        periods = .false.
        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        call MPI_Dims_create(ranks, 2, dims)
        ! A row or column of ranks needs at least one point. Ranks beyond that get MPI_COMM_NULL.
        call MPI_Cart_create(MPI_COMM_WORLD, 2, min(dims, n), periods, .true., grid)
        if (grid == MPI_COMM_NULL) return

        call MPI_Cart_get(grid, 2, dims, periods, place)
        do axis = 1, 2
            call MPI_Cart_shift(grid, axis - 1, 1, before(axis), after(axis))
        end do
        first = n * place / dims + 1
        last = n * (place + 1) / dims
        allocate (tile(first(1) - 1:last(1) + 1, first(2) - 1:last(2) + 1), source=0.0_real64)
        if (first(1) == 1) tile(0, first(2):last(2)) = [(exact(0.0_real64, j / (n + 1.0_real64)), j = first(2), last(2))]
    end subroutine

    ! A receive from MPI_PROC_NULL changes nothing, so the halo keeps the plate's edge values.
    subroutine swap_halos()
        type(MPI_Request) :: requests(8)
        integer :: top, bottom, left, right, rows, columns
        top = first(1); bottom = last(1); rows = bottom - top + 1
        left = first(2); right = last(2); columns = right - left + 1
        call MPI_Irecv(tile(top - 1, left:right), columns, MPI_REAL8, before(1), 0, grid, requests(1))
        call MPI_Irecv(tile(bottom + 1, left:right), columns, MPI_REAL8, after(1), 0, grid, requests(2))
        call MPI_Irecv(tile(top:bottom, left - 1), rows, MPI_REAL8, before(2), 0, grid, requests(3))
        call MPI_Irecv(tile(top:bottom, right + 1), rows, MPI_REAL8, after(2), 0, grid, requests(4))
        call MPI_Isend(tile(top, left:right), columns, MPI_REAL8, before(1), 0, grid, requests(5))
        call MPI_Isend(tile(bottom, left:right), columns, MPI_REAL8, after(1), 0, grid, requests(6))
        call MPI_Isend(tile(top:bottom, left), rows, MPI_REAL8, before(2), 0, grid, requests(7))
        call MPI_Isend(tile(top:bottom, right), rows, MPI_REAL8, after(2), 0, grid, requests(8))
        call MPI_Waitall(8, requests, MPI_STATUSES_IGNORE)
    end subroutine

    ! Moves the points of one colour towards the mean of their neighbours, and raises `largest` to the largest move.
    subroutine relax(colour, omega, largest)
        integer, intent(in) :: colour
        real(real64), intent(in) :: omega
        real(real64), intent(inout) :: largest
        real(real64) :: move
        integer :: i, j
        do j = first(2), last(2)
            do i = first(1) + mod(first(1) + j + colour + 1, 2), last(1), 2
                move = omega * ((((tile(i - 1, j) + tile(i + 1, j)) + tile(i, j - 1)) + tile(i, j + 1)) / 4 - tile(i, j))
                tile(i, j) = tile(i, j) + move
                largest = max(largest, abs(move))
            end do
        end do
    end subroutine

    ! The solution is right if it is as near the analytic one as a mesh of this size allows.
    subroutine solve()
        real(real64) :: h, change, error
        integer :: sweeps, colour, rank, i, j
        character(9) :: figure
        h = 1.0_real64 / (n + 1)
        sweeps = 0
        change = huge(change)
        do while (change > tolerance)
            change = 0
            do colour = 0, 1
                call relax(colour, 2 / (1 + sin(pi * h)), change)
                call swap_halos()
            end do
            call MPI_Allreduce(MPI_IN_PLACE, change, 1, MPI_REAL8, MPI_MAX, grid)
            sweeps = sweeps + 1
        end do

        error = maxval([((abs(tile(i, j) - exact(i * h, j * h)), i = first(1), last(1)), j = first(2), last(2))])
        call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_REAL8, MPI_MAX, grid)
        is_right = error < h * h

        write (figure, '(es9.3)') error
        figure(6:6) = 'e'
        call MPI_Comm_rank(grid, rank)
        if (rank == 0) print '(i0, " x ", i0, " points, ", i0, " sweeps, largest error ", a, ": ", a)', &
            n, n, sweeps, figure, trim(merge('ok   ', 'WRONG', is_right))
    end subroutine
end program
