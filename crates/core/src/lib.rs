//! The chapters of the MPI standard, free of any language binding.
