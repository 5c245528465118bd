! Each rank has its own module variables, common blocks, saved variables and unit 10.
module state
  implicit none
  integer :: rank = -1, field(5000)
end module

program units
  use mpi
  use state
  implicit none
  integer :: size, error, left, seen, total
  character(20) :: name
  common /tally/ total

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, size, error)
  write (name, '(a, i0)') 'rank', rank
  open (10, file=name)
  field = rank
  left = modulo(rank - 1, size)
  call MPI_Sendrecv_replace(field, 5000, MPI_INTEGER, modulo(rank + 1, size), 0, left, 0, MPI_COMM_WORLD, &
                            MPI_STATUS_IGNORE, error)
  if (any(field /= left) .or. calls() /= 1) error stop 'field'
  total = rank
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  write (10, *) total + rank
  call MPI_Barrier(MPI_COMM_WORLD, error)
  close (10)
  open (newunit=seen, file=name)
  read (seen, *) total
  close (seen)
  if (total /= size * (size - 1) / 2 + rank .or. calls() /= 2) error stop 'file'
  if (command_argument_count() > 0 .and. rank == 3) call descend(0)
  call MPI_Finalize(error)
  print '(a, i0)', 'done ', rank
  stop
contains
  integer function calls()
    integer, save :: made = 0
    made = made + 1
    calls = made
  end function

  recursive subroutine descend(depth)
    integer, intent(in) :: depth
    integer, volatile :: room(100)
    room = depth
    if (depth < 100000000) call descend(depth + 1)
    room = room + 1
  end subroutine
end program
