program stencil
  implicit none
  real, allocatable :: x(:)
  integer :: i, step
  allocate (x(1000), source=1.0)
  do step = 1, 5
    !$omp target teams distribute parallel do map(tofrom: x) ! @fortran
    do i = 1, 1000
      x(i) = 2*x(i)
    end do
  end do
  print '(i0)', int(x(1))
end program
