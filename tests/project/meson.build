project('name', 'c', 'cpp', 'fortran')
executable('c', 'name.c', dependencies: dependency('mpi', language: 'c'))
executable('cxx', 'name.cpp', dependencies: dependency('mpi', language: 'cpp'))
executable('fortran', 'name.f90', dependencies: dependency('mpi', language: 'fortran'))
