// run: -n 1
// run: -n 1 TMPDIR=/dev/shm
// coarse: it sets the signal handlers of its process
/* Short runs of a local file, which go through a mapping: holes stay holes, and a truncation kills nobody. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "file_check.h"

enum { MIB = 1 << 20, RUNS = 1 << 18 };
static const char *const SIEVED[] = {"romio_ds_write", "enable", NULL};
static MPI_Status status;

static long bytes_on_disk(MPI_File file) {
    struct stat facts;
    OK(MPI_File_sync(file));
    CHECK(!stat("data", &facts));
    return facts.st_blocks * 512;
}

/* Every `period` bytes, the view has a page of short runs. */
static void holes(int period, const char *const *hints) {
    enum { PAGES = 64, FIELDS = 512 };
    static int ints[PAGES * FIELDS], back[PAGES * FIELDS];
    MPI_File file = prefilled(0, MPI_MODE_RDWR, hints);
    MPI_Datatype page, view;
    MPI_Type_vector(FIELDS, 1, 2, MPI_INT, &page);
    MPI_Type_create_resized(page, 0, period, &view);
    MPI_Type_commit(&view);
    for (int i = 0; i < PAGES * FIELDS; i++) ints[i] = i + period;
    OK(MPI_File_set_view(file, 0, MPI_INT, view, "native", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, ints, PAGES * FIELDS, MPI_INT, &status));
    OK(MPI_File_read_at(file, 0, back, PAGES * FIELDS, MPI_INT, &status));
    CHECK(!memcmp(ints, back, sizeof ints));
    long taken = bytes_on_disk(file);
    CHECK_MSG(taken <= PAGES * period / 4, "with a period of %d, the file takes %ld bytes", period, taken);
    MPI_Type_free(&page), MPI_Type_free(&view);
    OK(MPI_File_close(&file));
}

/* The buffer of an access. The first touch of its middle page runs a handler, which is thus in the midst of the copy. */
static int *ints;
static int backing;
static off_t new_size;
static volatile sig_atomic_t faults;

static void truncate_data(int signal) {
    (void)signal, faults++;
    CHECK(!truncate("data", new_size) && !mprotect(ints, 4 * RUNS, PROT_READ | PROT_WRITE));
}

static MPI_File strided_file(void) {
    MPI_File file = prefilled(8 * RUNS, MPI_MODE_RDWR, NULL);
    view_every(file, 0, MPI_INT, 8, "native");
    return file;
}

static void truncate_midway(off_t size) {
    new_size = size, faults = 0;
    signal(SIGSEGV, truncate_data);
    CHECK(!mprotect(ints + RUNS / 2, getpagesize(), PROT_NONE));
}

static void truncated_while_read(off_t size) {
    MPI_File file = strided_file();
    memset(ints, 0, 4 * RUNS);
    truncate_midway(size);
    OK(MPI_File_read_at(file, 0, ints, RUNS, MPI_INT, &status));
    CHECK_EQ(faults, 1);
    CHECK_EQ(count_of(&status, MPI_INT), size / 8);
    for (int i = 0; i < 4 * (size / 8); i++) CHECK_EQ(((unsigned char *)ints)[i], UNTOUCHED);
    OK(MPI_File_close(&file));
}

static void truncated_while_written(void) {
    MPI_File file = strided_file();
    int last = 0;
    ints[RUNS - 1] = 77;
    truncate_midway(0);
    OK(MPI_File_write_at(file, 0, ints, RUNS, MPI_INT, &status));
    OK(MPI_File_read_at(file, RUNS - 1, &last, 1, MPI_INT, &status));
    CHECK(faults == 1 && last == 77);
    OK(MPI_File_close(&file));
}

static void extend_backing(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context, faults++;
    CHECK((int *)info->si_addr >= ints + RUNS / 2 && (int *)info->si_addr < ints + RUNS);
    CHECK(!ftruncate(backing, 4 * RUNS));
}

/* The program's handler gets the faults of its own memory, even within an access, and no others. */
static void a_handler_of_the_programs(void) {
    struct sigaction action = {.sa_sigaction = extend_backing, .sa_flags = SA_SIGINFO}, found;
    MPI_File file = strided_file();
    sigaction(SIGBUS, &action, NULL);
    CHECK(!ftruncate(backing, 2 * RUNS));
    faults = 0;
    OK(MPI_File_read_at(file, 0, ints, RUNS, MPI_INT, &status));
    CHECK(faults == 1 && count_of(&status, MPI_INT) == RUNS && (ints[RUNS - 1] & 0xff) == UNTOUCHED);
    OK(MPI_File_close(&file));
    truncated_while_read(0);
    sigaction(SIGBUS, NULL, &found);
    CHECK(found.sa_sigaction == extend_backing);
}

static void a_blocked_signal(void) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGBUS);
    sigprocmask(SIG_BLOCK, &set, NULL);
    truncated_while_read(0);
    sigprocmask(SIG_BLOCK, NULL, &set);
    CHECK(sigismember(&set, SIGBUS));
}

static int is_local(void) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    MPI_Info info;
    char system[16];
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, "tutti_file_system", &(int){sizeof system}, system, &(int){0});
    MPI_Info_free(&info);
    OK(MPI_File_close(&file));
    return !strcmp(system, "local");
}

int main(void) {
    start();
    backing = fileno(tmpfile());
    CHECK(!ftruncate(backing, 4 * RUNS));
    ints = mmap(NULL, 4 * RUNS, PROT_READ | PROT_WRITE, MAP_SHARED, backing, 0);
    holes(MIB / 8, NULL), holes(MIB, NULL), holes(16 * MIB, NULL), holes(MIB / 2, SIEVED);
    /* The usual folder may be on an overlay, which is not mapped. */
    if (is_local()) {
        truncated_while_read(0), truncated_while_read(6 * RUNS), truncated_while_read(8 * RUNS - 80);
        truncated_while_written();
        a_handler_of_the_programs();
        a_blocked_signal();
    }
    return finish();
}
