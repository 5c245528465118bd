// run: -n 1
/* Datatypes through the C interface: bounds, decoding, packing and counts in a status. */
#include "check.h"
#include <complex.h>
#include <string.h>

static void check_bounds(MPI_Datatype type, MPI_Count size, MPI_Count lb, MPI_Count extent) {
    MPI_Count got_size, got_lb, got_extent;
    MPI_Type_size_c(type, &got_size);
    MPI_Type_get_extent_x(type, &got_lb, &got_extent);
    CHECK_MSG(got_size == size && got_lb == lb && got_extent == extent, "size %lld, lb %lld and extent %lld",
              (long long)got_size, (long long)got_lb, (long long)got_extent);
    MPI_Type_free(&type);
}

static void bounds(void) {
    MPI_Datatype type;
    int zero = 0, five = 5, size;
    MPI_Type_indexed(1, &zero, &five, MPI_INT, &type);
    check_bounds(type, 0, 0, 0);
    MPI_Type_create_indexed_block(0, 3, NULL, MPI_INT, &type);
    check_bounds(type, 0, 0, 0);
    MPI_Type_vector(2, 1, -3, MPI_INT, &type);
    check_bounds(type, 8, -12, 16);
#ifdef MPI_LB
    MPI_Type_struct(1, &(int){1}, &(MPI_Aint){10}, &(MPI_Datatype){MPI_LB}, &type);
    check_bounds(type, 0, 10, -10);
#endif
    MPI_Type_contiguous(1 << 30, MPI_INT, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, MPI_UNDEFINED);
    check_bounds(type, 1LL << 32, 0, 1LL << 32);
    CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    type = MPI_INT;
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
}

static void decoding(void) {
    MPI_Datatype large, outer, kind, again, types[16];
    MPI_Aint addresses[16];
    MPI_Count counts[16];
    int integers[16], n[3], combiner;
    MPI_Type_create_hvector_c(2, 3, 40, MPI_INT, &large);
    MPI_Type_vector(4, 5, 6, large, &outer);
    MPI_Type_free(&large);
    memset(integers, 0x55, sizeof integers);
    memset(types, 0x55, sizeof types);
    MPI_Type_get_envelope(outer, &n[0], &n[1], &n[2], &combiner);
    CHECK(n[0] == 3 && n[1] == 0 && n[2] == 1 && combiner == MPI_COMBINER_VECTOR);
    CHECK_CLASS(MPI_Type_get_contents(outer, 2, 16, 16, integers, addresses, types), MPI_ERR_ARG);
    CHECK_EQ(MPI_Type_get_contents(outer, 16, 16, 16, integers, addresses, types), MPI_SUCCESS);
    CHECK(integers[0] == 4 && integers[1] == 5 && integers[2] == 6 && integers[3] == 0x55555555);

    large = types[0];
    CHECK_CLASS(MPI_Type_get_envelope(large, &n[0], &n[1], &n[2], &combiner), MPI_ERR_TYPE);
    MPI_Type_get_contents_c(large, 0, 0, 16, 16, NULL, NULL, counts, types);
    CHECK(counts[0] == 2 && counts[1] == 3 && counts[2] == 40 && types[0] == MPI_INT);
    MPI_Type_free(&large);
    MPI_Type_free(&outer);

    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &kind);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    MPI_Type_get_contents(kind, 2, 0, 0, integers, NULL, NULL);
    CHECK(kind == again && integers[0] == 10 && integers[1] == MPI_UNDEFINED);
}

static void packing(void) {
    int data[6] = {0, 1, 2, 3, 4, 5}, packed[3], back[3], position = 0;
    MPI_Datatype even;
    MPI_Type_vector(3, 1, 2, MPI_INT, &even);
    MPI_Type_commit(&even);
    CHECK_CLASS(MPI_Pack(data, 1, even, packed, 11, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_EQ(position, 0);
    MPI_Pack(data, 1, even, packed, 12, &position, MPI_COMM_SELF);
    CHECK_EQ(position, 12);
    position = 0;
    MPI_Unpack(packed, 12, &position, back, 3, MPI_INT, MPI_COMM_SELF);
    CHECK(back[0] == 0 && back[1] == 2 && back[2] == 4);
    MPI_Type_free(&even);
}

static void external32(void) {
    static const unsigned char one[16] = {0x3f, 0xff};
    long longs[5] = {1, 2, 3, 4, -5}, longs_back[5];
    long double complex number = 1.0L + 0.1L * I, number_back;
    unsigned char bytes[52];
    MPI_Aint position = 0;
    MPI_Pack_external("external32", longs, 5, MPI_LONG, bytes, 52, &position);
    CHECK(position == 20 && !memcmp(bytes, "\0\0\0\1\0\0\0\2", 8));
    MPI_Pack_external("external32", &number, 1, MPI_C_LONG_DOUBLE_COMPLEX, bytes, 52, &position);
    CHECK(position == 52 && !memcmp(bytes + 20, one, 16));
    position = 0;
    MPI_Unpack_external("external32", bytes, 52, &position, longs_back, 5, MPI_LONG);
    MPI_Unpack_external("external32", bytes, 52, &position, &number_back, 1, MPI_C_LONG_DOUBLE_COMPLEX);
    CHECK(!memcmp(longs, longs_back, sizeof longs) && number == number_back);
}

static void big_counts(void) {
    MPI_Status status;
    MPI_Count large;
    int count, flag;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_c(&status, MPI_BYTE, (1LL << 31) + 8);
    MPI_Get_count_c(&status, MPI_BYTE, &large);
    CHECK_EQ(large, (1LL << 31) + 8);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Get_count(&status, MPI_LONG_LONG, &count);
    CHECK_EQ(count, (1 << 28) + 1);
    MPI_Status_set_elements_x(&status, MPI_INT, 5LL << 40);
    MPI_Get_elements_x(&status, MPI_INT, &large);
    MPI_Test_cancelled(&status, &flag);
    CHECK(large == 5LL << 40 && flag);
}

static MPI_Aint extent_of_pair(MPI_Datatype first, MPI_Datatype second, MPI_Aint second_at) {
    MPI_Datatype pair;
    MPI_Aint lb, extent;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, second_at}, (MPI_Datatype[]){first, second}, &pair);
    MPI_Type_get_extent(pair, &lb, &extent);
    MPI_Type_free(&pair);
    return extent;
}

static void resized_members(void) {
    MPI_Datatype packed;
    MPI_Type_create_resized(MPI_DOUBLE, 0, 9, &packed);
    CHECK_EQ(extent_of_pair(packed, packed, 9), 18);
#ifdef MPICH
    CHECK_EQ(extent_of_pair(packed, MPI_CHAR, 20), 24);
#else
    CHECK_EQ(extent_of_pair(packed, MPI_CHAR, 20), 9);
#endif
    MPI_Type_free(&packed);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    bounds();
    resized_members();
    decoding();
    packing();
    external32();
    big_counts();
    MPI_Finalize();
    return 0;
}
