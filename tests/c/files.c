// run: -n 1
// run: -n 2
// run: -n 4
// run: -n 4 -launcher fork -hosts a,b
// run: -n 16
#include <sys/resource.h>

#include "file_check.h"

static const char *const AGGREGATED[] = {"romio_cb_write", "enable", "romio_cb_read", "enable", "cb_nodes", "4", NULL};
static const char *const SIEVED[] = {"romio_ds_write", "enable", "striping_unit", "1024", NULL};
static MPI_Status status;
/* Any argument asks for short races, as an emulated machine needs. */
static int is_brief;

static void short_reads(const char *const *hints) {
    MPI_File file = prefilled(10, MPI_MODE_RDONLY, hints);
    MPI_Request request;
    unsigned char bytes[100] = {0};
    OK(MPI_File_read_all(file, bytes, 100, MPI_BYTE, &status));
    CHECK(count_of(&status, MPI_BYTE) == 10 && bytes[9] == UNTOUCHED && bytes[10] == 0);
    for (int offset = 0; offset <= 10; offset += 10) {
        OK(MPI_File_iread_at(file, offset, bytes, 100, MPI_BYTE, &request));
        OK(MPI_Wait(&request, &status));
        CHECK(request == MPI_REQUEST_NULL && count_of(&status, MPI_BYTE) == 10 - offset);
    }
    view_every(file, 0, MPI_BYTE, 2, "native");
    OK(MPI_File_read_all_begin(file, bytes + 50, 50, MPI_BYTE));
    OK(MPI_File_read_all_end(file, bytes + 50, &status));
    CHECK(count_of(&status, MPI_BYTE) == 5 && bytes[54] == UNTOUCHED && bytes[55] == 0);
    OK(MPI_File_close(&file));
}

static void ranks_with_nothing(const char *const *hints) {
    MPI_File file = prefilled(0, MPI_MODE_WRONLY, hints);
    int places[2][3] = {{0, 4, 5}, {1, 2, 3}}, count = rank < 2 ? 3 : 0;
    MPI_Datatype filetype;
    MPI_Offset offset;
    MPI_Type_create_indexed_block(count, 1, places[rank % 2], MPI_INT, &filetype);
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, 0, MPI_INT, filetype, "native", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, places[rank % 2], count, MPI_INT, &status));
    OK(MPI_File_get_byte_offset(file, 1, &offset));
    CHECK_EQ(offset, rank == 0 ? 16 : rank == 1 ? 8 : 0);
    check_contents((int[]){0, 1, 2, 3, 4, 5}, 24);
    MPI_Type_free(&filetype);
    OK(MPI_File_close(&file));
}

/* Rank 0 writes the even ints through a view while rank 1 writes the odd ones singly. */
static void holes_of_one_writer(const char *const *hints) {
    static int ints[4000];
    int count = is_brief ? 100 : 4000, rounds = is_brief ? 2 : 20;
    MPI_File file = prefilled(4 * count, MPI_MODE_RDWR, hints);
    view_every(file, 0, MPI_INT, rank == 0 ? 8 : 4, "native");
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < count; i++) ints[i] = round;
        for (int i = 0; rank == 0 && i < rounds; i++) OK(MPI_File_write_at(file, 0, ints, count / 2, MPI_INT, &status));
        for (int i = 1; rank == 1 && i < count; i += 2) OK(MPI_File_write_at(file, i, ints, 1, MPI_INT, &status));
        check_contents(ints, 4 * count);
    }
    OK(MPI_File_close(&file));
}

/* The lower half of the ranks write 100 bytes each, `gap` apart. */
static void holes_between_ranks(int gap) {
    char expected[120 * size];
    int writers = size > 4 ? size / 2 : size, offset = 7 + rank * (100 + gap);
    MPI_File file = prefilled(sizeof expected, MPI_MODE_RDWR, AGGREGATED);
    memset(expected, UNTOUCHED, sizeof expected);
    for (int writer = 0; writer < writers; writer++) memset(expected + 7 + writer * (100 + gap), writer, 100);
    OK(MPI_File_write_at_all(file, offset, expected + offset, rank < writers ? 100 : 0, MPI_BYTE, &status));
    check_contents(expected, sizeof expected);
    OK(MPI_File_close(&file));
}

static void check_pointers(MPI_File file, MPI_Offset expected) {
    MPI_Offset own, shared;
    OK(MPI_File_get_position(file, &own));
    OK(MPI_File_get_position_shared(file, &shared));
    CHECK_EQ(own, expected);
    CHECK_EQ(shared, expected);
}

static void pointers(void) {
    MPI_File file = prefilled(40, MPI_MODE_RDWR | MPI_MODE_APPEND, NULL);
    check_pointers(file, 40);
    view_every(file, 4, MPI_INT, 16, "native");
    check_pointers(file, 0);
    OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    OK(MPI_File_seek_shared(file, 2, MPI_SEEK_CUR));
    check_pointers(file, 2);
    OK(MPI_File_close(&file));
}

/* Rank 0 starts its calls only after the others have returned from theirs. Many pending calls are parked. */
static void nonblocking_collectives(int calls) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, AGGREGATED);
    MPI_Request requests[calls];
    int expected[calls * size];
    for (int i = 0; i < calls * size; i++) expected[i] = i;
    view_every(file, 4 * rank, MPI_INT, 4 * size, "native");
    if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < calls; i++) OK(MPI_File_iwrite_all(file, expected + i * size + rank, 1, MPI_INT, requests + i));
    if (rank > 0) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = calls; i--;) OK(MPI_Wait(requests + i, &status));
    check_contents(expected, sizeof expected);
    OK(MPI_File_close(&file));
}

/* All ranks write the same strided bytes, and a reader only ever sees one rank's. */
static void atomic_mode(void) {
    MPI_File file = prefilled(8000, MPI_MODE_RDWR, NULL);
    char mine[is_brief ? 50 : 2000], seen[sizeof mine];
    memset(mine, rank, sizeof mine);
    view_every(file, 0, MPI_BYTE, 4, "native");
    OK(MPI_File_set_atomicity(file, 1));
    for (int round = 0; round < (is_brief ? 5 : 50); round++) {
        OK(MPI_File_write_at(file, 0, mine, sizeof mine, MPI_BYTE, &status));
        OK(MPI_File_read_at(file, 0, seen, sizeof seen, MPI_BYTE, &status));
        CHECK(!memcmp(seen, seen + 1, sizeof seen - 1));
    }
    OK(MPI_File_close(&file));
}

static void external32(void) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    MPI_Datatype every_other;
    MPI_Aint extent;
    long values[] = {1, -2, 0x304}, back[4] = {0};
    OK(MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL));
    OK(MPI_File_get_type_extent(file, MPI_LONG, &extent));
    CHECK_EQ(extent, 4);
    OK(MPI_File_write_all(file, values, 3, MPI_LONG, &status));
    check_contents("\0\0\0\1\xff\xff\xff\xfe\0\0\3\4", 12);
    MPI_Type_vector(4, 1, 2, MPI_LONG, &every_other);
    MPI_Type_commit(&every_other);
    OK(MPI_File_set_view(file, 0, MPI_LONG, every_other, "external32", MPI_INFO_NULL));
    OK(MPI_File_read(file, back, 4, MPI_LONG, &status));
    CHECK(count_of(&status, MPI_LONG) == 2 && back[0] == 1 && back[1] == 0x304 && back[2] == 0);
    MPI_Type_free(&every_other);
    OK(MPI_File_close(&file));
}

/* The file ends inside the one element, and inside its fourth item. */
static void short_external32_read(void) {
    struct record {
        short tag;
        long values[4];
    } record = {7, {1, -2, 3, 4}}, back = {9, {9, 9, 9, 9}};
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    MPI_Datatype type;
    int items;
    MPI_Type_create_struct(2, (int[]){1, 4}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_SHORT, MPI_LONG}, &type);
    MPI_Type_commit(&type);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 0, &record, rank == 0, type, &status));
    OK(MPI_File_set_size(file, 2 + 4 + 4 + 3));
    OK(MPI_File_read_at(file, 0, &back, 1, type, &status));
    MPI_Get_elements(&status, type, &items);
    CHECK_EQ(items, 3);
    CHECK(back.tag == 7 && !memcmp(back.values, (long[]){1, -2, 9, 9}, sizeof back.values));
    MPI_Type_free(&type);
    OK(MPI_File_close(&file));
}

static int one_byte(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    (void)state, *extent = 1;
    return datatype == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_digits(void *ints, MPI_Datatype datatype, int count, void *digits, MPI_Offset position, void *zero) {
    for (int i = 0; i < count; i++) ((char *)digits)[i] = *(char *)zero + ((int *)ints)[position + i];
    return datatype != MPI_INT;
}

static int from_digits(void *ints, MPI_Datatype datatype, int count, void *digits, MPI_Offset position, void *zero) {
    for (int i = 0; i < count; i++) ((int *)ints)[position + i] = ((char *)digits)[i] - *(char *)zero;
    int bytes;
    MPI_Type_size(datatype, &bytes);
    return bytes % sizeof(int) != 0;
}

static void registered_representation(void) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    int values[3] = {4, 0, 7};
    OK(MPI_Register_datarep("digits", from_digits, to_digits, one_byte, "0"));
    CHECK_CLASS(MPI_Register_datarep("digits", from_digits, to_digits, one_byte, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "digits", MPI_INFO_NULL), MPI_ERR_CONVERSION);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, values, 3, MPI_INT, &status));
    check_contents("407", 3);
    OK(MPI_File_read_at(file, 1, values, 3, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == 2 && values[0] == 0 && values[1] == 7);
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    OK(MPI_File_read_at(file, 2, values, 1, triple, &status));
    CHECK(count_of(&status, MPI_INT) == 1 && values[0] == 7 && values[1] == 7 && values[2] == 7);
    MPI_Type_free(&triple);
    OK(MPI_File_close(&file));
}

/* Rank 0's hints count, and one that makes no sense does not. */
static void hints_in_use(void) {
    const char *const hints[] = {"cb_buffer_size", rank ? "1" : "8192", "cb_nodes", "9999", "romio_cb_read", "maybe", NULL};
    MPI_File file = prefilled(0, MPI_MODE_RDWR, hints);
    MPI_Info info;
    char value[3][32] = {""};
    OK(MPI_File_get_info(file, &info));
    for (int i = 0, flag; i < 3; i++) MPI_Info_get_string(info, hints[2 * i], &(int){32}, value[i], &flag);
    CHECK(atoi(value[0]) == 8192 && atoi(value[1]) == size && !strcmp(value[2], "automatic"));
    MPI_Info_free(&info);
    OK(MPI_File_close(&file));
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void a_view_of_a_billion_blocks(void) {
    enum { BLOCKS = 1000000000 };
    MPI_File file = prefilled(0, MPI_MODE_RDWR, AGGREGATED);
    MPI_Datatype filetype;
    MPI_Offset end;
    int values[100] = {[99] = rank + 1};
    long before = peak_kib();
    MPI_Type_vector(BLOCKS, 1, size + 1, MPI_INT, &filetype);
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, 4 * rank, MPI_INT, filetype, "native", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, BLOCKS - 100, values, 100, MPI_INT, &status));
    OK(MPI_File_read_at_all(file, BLOCKS - 1, values, 1, MPI_INT, &status));
    OK(MPI_File_get_size(file, &end));
    CHECK_EQ(values[0], rank + 1);
    CHECK_EQ(end, 4LL * BLOCKS * (size + 1) - 4);
    CHECK_MSG(peak_kib() - before < 8192, "the view took %ld KiB", peak_kib() - before);
    MPI_Type_free(&filetype);
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv) {
    (void)argv, is_brief = argc > 1;
    start();
    a_view_of_a_billion_blocks();
    short_reads(NULL), short_reads(AGGREGATED);
    if (size > 1) ranks_with_nothing(NULL), ranks_with_nothing(AGGREGATED);
    if (size == 2) holes_of_one_writer(NULL), holes_of_one_writer(SIEVED);
    holes_between_ranks(0), holes_between_ranks(13);
    pointers();
    nonblocking_collectives(2), nonblocking_collectives(24);
    atomic_mode();
    external32();
    short_external32_read();
    registered_representation();
    hints_in_use();
    return finish();
}
