! Ends a test that has failed, naming what it expected.
subroutine check(holds, what)
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (error_unit, '(2a)') 'failed: ', what
    error stop
end subroutine
