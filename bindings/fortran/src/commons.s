/* The common blocks of `mpif.h` and `use mpi`, with the sizes that MPICH gives them, or Open MPI. `sentinel.rs` says why
   both the Fortran library and a second one have them.

   They are initialised data, as those of a BLOCK DATA are, so GNU ld gives a plugin no copy of its own. They are
   unique symbols, so the loader takes the two libraries' for one. gfortran aligns a block for the widest vector. */

.macro common_block name, bytes
    .balign 64
    /* The second name is that of `-fno-underscoring`. */
    .irp symbol, \name\()_, \name
        .globl \symbol
        .type \symbol, %gnu_unique_object
        .size \symbol, \bytes
        \symbol:
    .endr
    .zero \bytes
.endm

.pushsection .data.commons, "aw"
.ifdef OPEN_MPI
.irp name, bottom, in_place, errcodes_ignore, unweighted, weights_empty
    common_block mpi_fortran_\name, 4
.endr
common_block mpi_fortran_argv_null, 1
common_block mpi_fortran_argvs_null, 1
common_block mpi_fortran_status_ignore, 24
common_block mpi_fortran_statuses_ignore, 24
.else
common_block mpipriv1, 28
common_block mpipriv2, 24
common_block mpiprivc, 2
common_block mpifcmb5, 4
common_block mpifcmb9, 4
common_block mpifcmba, 4
.endif
.popsection

.pushsection .note.GNU-stack, "", %progbits
.popsection
