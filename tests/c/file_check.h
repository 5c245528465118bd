/* What the tests of files share: a folder of their own, and ways to open a file and look into it. */
#ifndef FILE_CHECK_H
#define FILE_CHECK_H

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define OK(call) CHECK_CLASS(call, MPI_SUCCESS)
#define UNTOUCHED 0xee

static int rank, size;
static char folder[] = "files-XXXXXX";

/* The ranks of `comm` move to a new folder. */
static inline void enter_folder(MPI_Comm comm) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    CHECK(!chdir(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"));
    CHECK(rank > 0 || mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, comm);
    CHECK(!chdir(folder));
}

static inline void start(void) {
    MPI_Init(NULL, NULL);
    enter_folder(MPI_COMM_WORLD);
}

/* The folder must be empty again: the library leaves no file of its own. */
static inline int finish(void) {
    MPI_Finalize();
    CHECK(rank > 0 || (!chdir("..") && !rmdir(folder)));
    return 0;
}

/* Opens the file "data", of `len` untouched bytes, for as long as it is open. `hints` are keys and values up to a null. */
static inline MPI_File prefilled(int len, int amode, const char *const *hints) {
    MPI_File file;
    MPI_Info info;
    if (rank == 0) {
        FILE *raw = fopen("data", "w");
        while (len--) fputc(UNTOUCHED, raw);
        fclose(raw);
    }
    MPI_Info_create(&info);
    for (; hints && *hints; hints += 2) MPI_Info_set(info, hints[0], hints[1]);
    OK(MPI_File_open(MPI_COMM_WORLD, "ufs:data", amode | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_Info_free(&info);
    return file;
}

/* Once all ranks have come here, the file has exactly these bytes. */
static inline void check_contents(const void *expected, size_t len) {
    char *found = malloc(len + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *raw = fopen("data", "r+");
    /* The open for writing, the advice and the lock make an NFS client drop all that it has cached. */
    CHECK(!posix_fadvise(fileno(raw), 0, 0, POSIX_FADV_DONTNEED));
    CHECK(!fcntl(fileno(raw), F_SETLKW, &(struct flock){.l_type = F_RDLCK}));
    CHECK_EQ(fread(found, 1, len + 1, raw), len);
    CHECK(!memcmp(found, expected, len));
    fclose(raw), free(found);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* A view of one `etype` in every `period` bytes. */
static inline void view_every(MPI_File file, int first, MPI_Datatype etype, int period, const char *datarep) {
    MPI_Datatype filetype;
    MPI_Type_create_resized(etype, 0, period, &filetype);
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, first, etype, filetype, datarep, MPI_INFO_NULL));
    MPI_Type_free(&filetype);
}

static inline int count_of(const MPI_Status *status, MPI_Datatype datatype) {
    int count;
    MPI_Get_count(status, datatype, &count);
    return count;
}

#endif
