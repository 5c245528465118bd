/* The common blocks of `mpif.h` and `use mpi`, with the sizes that MPICH gives them. `sentinel.rs` says why both
   `libmpifort.so.12` and `libtutti_commons.so` have them.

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
common_block mpipriv1, 28
common_block mpipriv2, 24
common_block mpiprivc, 2
common_block mpifcmb5, 4
common_block mpifcmb9, 4
common_block mpifcmba, 4
.popsection

.pushsection .note.GNU-stack, "", %progbits
.popsection
