! Each rank uses the state of Fortran's runtime in its own way, and waits for the others between any two steps.
program runtime
  use, intrinsic :: ieee_arithmetic
  use mpi
  implicit none
  integer :: rank, error, length, seen, i
  real :: x
  character(20) :: name, word

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call random_seed(size=length)
  call random_seed(put=[(rank + i, i=1, length)])
  call srand(rank + 1)
  call ieee_set_rounding_mode(merge(ieee_up, ieee_down, rank == 1))
  do i = 1, 2
    call wait_for_all()
    call random_number(x)
    print *, rank, 'draws', x, irand(), 1 / (x + 3)
  end do
  call random_init(.true., .false.)
  call wait_for_all()
  call random_number(x)
  print *, rank, 'repeats', x

  print *, rank, 'total', total(rank)
  write (word, '(i0, 1x, i0)') rank, total(1)
  write (*, '(a)', advance='no') trim(word)
  call wait_for_all()
  write (*, '(t2, a)') 'goes on'

  word = 'nothing'
  if (rank == 0) call wait_for_all()
  read (*, *, iostat=seen) word
  if (rank /= 0) call wait_for_all()
  print *, rank, 'reads ', word, seen

  open (10, status='scratch', access='stream')
  open (11, file='common', action='read')
  open (newunit=seen, status='scratch')
  write (10) rank, 2 * rank, 3 * rank
  call wait_for_all()
  call flush(10)
  call fseek(10, 4 * modulo(rank, 3), 0)
  call wait_for_all()
  read (10) i
  read (11, *) word
  inquire (file='common', number=length)
  print *, rank, 'finds', i, ftell(10), word, length, seen

  write (name, '(a, i0)') 'log', rank
  if (rank == 1) open (6, file=name)
  if (rank == 2) close (6)
  if (rank == 2) open (6, file='/dev/null')
  call wait_for_all()
  print *, rank, 'ends'
  call MPI_Finalize(error)
contains
  subroutine wait_for_all()
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end subroutine

  integer function total(value)
    integer, intent(in) :: value
    call MPI_Allreduce(value, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end function
end program
