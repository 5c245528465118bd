// run: -n 1
// run: -n 3
// coarse: it counts the descriptors of its process
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "file_check.h"

static MPI_Status status;
static int is_last;

static void check_open(const char *name, int amode, int expected) {
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file), expected);
    CHECK(file == MPI_FILE_NULL);
}

static void check_message(int code, const char *path, const char *cause) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    CHECK_MSG(strstr(text, path) && strstr(text, cause), "the message is '%s'", text);
}

static void opening(void) {
    MPI_File file = prefilled(4, MPI_MODE_RDONLY, NULL);
    check_open(is_last ? "absent" : "data", MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    check_message(MPI_ERR_NO_SUCH_FILE, "absent", "No such file");
    check_open("data", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS);
    check_open(".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    check_open("new", MPI_MODE_CREATE | (is_last ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_AMODE);
    check_open("data", MPI_MODE_RDWR | 1 << 20, MPI_ERR_AMODE);
    if (size > 1) check_open("data", is_last ? MPI_MODE_RDONLY : MPI_MODE_RDWR, MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(MPI_File_write(file, "x", 1, MPI_CHAR, &status), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    MPI_File stale = file;
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);
    OK(MPI_File_close(&file));
    CHECK_CLASS(MPI_File_sync(stale), MPI_ERR_FILE);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_FILE);
}

/* One rank's mistake fails the call on all, and leaves the file as it was and fit for use. */
static void arguments(void) {
    MPI_File file = prefilled(1, MPI_MODE_RDWR, NULL);
    MPI_Request request;
    int value = 0;
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_CLASS(MPI_File_write_all(file, &value, is_last ? -1 : 0, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_write_at_all(file, is_last ? -1 : 0, &value, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_ordered(file, is_last ? NULL : &value, 1, MPI_INT, &status), MPI_ERR_BUFFER);
    int code = MPI_File_iwrite_at_all(file, 0, &value, 1, is_last ? MPI_DATATYPE_NULL : MPI_INT, &request);
    CHECK_CLASS(is_last ? code : MPI_Wait(&request, &status), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_view(file, is_last ? -7 : 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, is_last ? "odd" : "native", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_size(file, is_last ? -1 : 0), MPI_ERR_ARG);
    if (size > 1) CHECK_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_seek_shared(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_seek(file, 0, -5), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at(file, 1LL << 62, &value, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write(file, &value, 3, MPI_BYTE, &status), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_read_all_end(file, &value, &status), MPI_ERR_IO);
    check_contents("\xee", 1);
    OK(MPI_File_write_all_begin(file, &value, 1, MPI_INT));
    CHECK_CLASS(MPI_File_write_all_begin(file, &value, 1, MPI_INT), MPI_ERR_IO);
    OK(MPI_File_write_all_end(file, &value, &status));
    check_contents(&value, 4);
    OK(MPI_File_close(&file));

    file = prefilled(4, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, NULL);
    CHECK_CLASS(MPI_File_read_shared(file, &value, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    CHECK_CLASS(MPI_File_write(file, &value, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&file));
}

static MPI_File blamed;

static void blame(MPI_File *file, int *code, ...) { (void)code, blamed = *file; }

static void a_full_device(void) {
    MPI_File file;
    MPI_Errhandler handler;
    MPI_Request request;
    OK(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    MPI_File_create_errhandler(blame, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    CHECK_CLASS(MPI_File_write_ordered(file, "x", is_last, MPI_CHAR, &status), MPI_ERR_NO_SPACE);
    blamed = MPI_FILE_NULL;
    OK(MPI_File_iwrite_all(file, "x", is_last, MPI_CHAR, &request));
    int code = MPI_Wait(&request, &status);
    CHECK_CLASS(code, MPI_ERR_NO_SPACE);
    check_message(code, "/dev/full", "No space");
    CHECK(blamed == file && count_of(&status, MPI_CHAR) == 0);
    OK(MPI_File_close(&file));
}

/* The kernel would kill a rank with SIGXFSZ. Only the first rank has the limit, and it resizes and aggregates. */
static void a_limit_on_size(void) {
    static char bytes[1 << 16];
    MPI_File file = prefilled(0, MPI_MODE_RDWR, (const char *const[]){"romio_cb_write", "enable", NULL});
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    /* This makes the aggregators' buffers, which count as a file too. */
    OK(MPI_File_write_all(file, bytes, sizeof bytes, MPI_BYTE, &status));
    OK(MPI_File_set_size(file, 0));
    if (rank == 0) setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max});
    CHECK_CLASS(MPI_File_set_size(file, 4097), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_preallocate(file, 4097), MPI_ERR_IO);
    int code = MPI_File_write_at_all(file, 0, bytes, sizeof bytes, MPI_BYTE, &status);
    CHECK_CLASS(code, MPI_ERR_IO);
    check_message(code, "data", "ulimit -f");
    OK(MPI_File_write_at(file, 4095, bytes, 1, MPI_BYTE, &status));
    CHECK_CLASS(MPI_File_write_at(file, 4095, bytes, 2, MPI_BYTE, &status), rank == 0 ? MPI_ERR_IO : MPI_SUCCESS);
    view_every(file, rank, MPI_BYTE, 8, "native");
    CHECK_CLASS(MPI_File_write(file, bytes, 600, MPI_BYTE, &status), rank == 0 ? MPI_ERR_IO : MPI_SUCCESS);
    setrlimit(RLIMIT_FSIZE, &usual);
    OK(MPI_File_close(&file));
}

/* The descriptors that a child would inherit, or else those that it would not. Connections come on first use. */
static int descriptors(int close_on_exec) {
    int count = 0;
    struct stat about;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        if (fcntl(descriptor, F_GETFD) != close_on_exec || fstat(descriptor, &about)) continue;
        count += !(close_on_exec && S_ISSOCK(about.st_mode));
    }
    return count;
}

int main(void) {
    start();
    is_last = rank == size - 1;
    int inherited = descriptors(0), private = descriptors(FD_CLOEXEC);
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    CHECK_EQ(descriptors(0), inherited);
    OK(MPI_File_close(&file));
    opening();
    arguments();
    a_full_device();
    a_limit_on_size();
    CHECK_EQ(descriptors(FD_CLOEXEC), private);
    return finish();
}
