C     mpif.h in fixed form: sentinels, strings, indices and MPI 1.
      program classic
      implicit none
      include 'mpif.h'
      integer ierr, rank, ranks, total, key, dup, got, length, which
      integer requests(3), indices(3), status(MPI_STATUS_SIZE)
      integer info, pair, extent, values(3), lengths(2), places(2)
      logical flag
      character(12) text
      call MPI_Init(ierr)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
      total = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &    MPI_COMM_WORLD, ierr)
      call check(2 * total .eq. ranks * (ranks + 1), 'MPI_IN_PLACE')

      requests = MPI_REQUEST_NULL
      call MPI_Irecv(got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF,
     &    requests(3), ierr)
      call MPI_Send(total, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, ierr)
      call MPI_Waitany(3, requests, which, status, ierr)
      call check(which .eq. 3 .and. status(MPI_TAG) .eq. 7, 'an index')
      call MPI_Waitany(3, requests, which, MPI_STATUS_IGNORE, ierr)
      call check(which .eq. MPI_UNDEFINED, 'no index')
      call MPI_Ibarrier(MPI_COMM_WORLD, requests(2), ierr)
      call MPI_Waitsome(3, requests, length, indices,
     &    MPI_STATUSES_IGNORE, ierr)
      call check(length .eq. 1 .and. indices(1) .eq. 2, 'indices')
      call check(all(MPI_STATUS_IGNORE .eq. 0), 'an ignored status')

      call MPI_Comm_set_name(MPI_COMM_SELF, ' a name   ', ierr)
      text = 'xxxxxxxxxxxx'
      call MPI_Comm_get_name(MPI_COMM_SELF, text, length, ierr)
      call check(text .eq. ' a name' .and. length .eq. 7, 'a name')
      call MPI_Info_create(info, ierr)
      call MPI_Info_set(info, '  key ', ' the value ', ierr)
      length = 3
      call MPI_Info_get_string(info, 'key', length, text, flag, ierr)
      call check(flag .and. text .eq. 'the', 'a cut value')
      call check(length .eq. 9, 'the length of a value')
      call MPI_Info_get_string(info, 'no', length, text, flag, ierr)
      call check(.not. flag .and. text .eq. 'the', 'no value')
      call check(length .eq. 9, 'the length of no value')

      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &    ierr)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -5, ierr)
      call MPI_Comm_dup(MPI_COMM_WORLD, dup, ierr)
      call MPI_Attr_get(dup, key, got, flag, ierr)
      call check(flag .and. got .eq. -5, 'a copied attribute')
      call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, got, flag, ierr)
      call check(flag .and. got .eq. huge(got), 'MPI_TAG_UB')

      lengths = 1
      places = [0, 8]
      values = 0
      call MPI_Type_hindexed(2, lengths, places, MPI_INTEGER, pair,
     &    ierr)
      call MPI_Type_extent(pair, values(2), ierr)
      extent = values(2)
      call check(extent .eq. 12 .and. values(3) .eq. 0, 'an extent')
      call MPI_Finalize(ierr)
      end
