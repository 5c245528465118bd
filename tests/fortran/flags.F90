! Gives right answers under each flag that builds, through the module MODULE or else through mpif.h.
program flags
#ifdef MODULE
    use MODULE
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    interface
        subroutine use_sentinels() bind(C)
        end subroutine
    end interface
    ! The header must leave the names of intrinsics to the program.
    integer :: kind, min, abs, ierror
    real :: reals(2), pair(2)
    complex :: number
    real(8) :: doubles(2)

    call MPI_Init(ierror)
    call use_sentinels()
    call MPI_Comm_rank(MPI_COMM_WORLD, min, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, abs, ierror)
    reals = [1, 2]
    call MPI_Allreduce(MPI_IN_PLACE, reals, 2, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(all(nint(reals) == [1, 2] * abs), 'MPI_REAL')
    number = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(nint(aimag(number)) == 2 * abs, 'MPI_COMPLEX')
    pair = [min, 10 + min]
    call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2REAL, MPI_MAXLOC, MPI_COMM_WORLD, ierror)
    call check(nint(pair(2)) == 9 + abs, 'MPI_2REAL')
    doubles = [1, 2]
    call MPI_Allreduce(MPI_IN_PLACE, doubles, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, doubles, 2, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(all(nint(doubles) == [1, 2] * abs**2), 'MPI_DOUBLE_PRECISION and MPI_REAL8')
    call MPI_Type_size(MPI_REAL4, kind, ierror)
    call check(kind == 4 .and. MPI_Wtick() < 1, 'MPI_REAL4 and MPI_Wtick')
    call MPI_Finalize(ierror)
end program
