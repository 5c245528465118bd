//! MPI datatypes and reduction kernels.
