// run: -n 2
/* Attributes, and callbacks that call MPI or fail. */
#include "check.h"

static int deletions, refuse;

static int copy_plus_one(MPI_Comm comm, int keyval, void *extra, void *in, void *out, int *flag) {
    void *seen;
    (void)extra;
    MPI_Comm_get_attr(comm, keyval, &seen, flag);
    CHECK(*flag && seen == in);
    *(char **)out = (char *)in + 1;
    return refuse;
}

static int count_deletion(MPI_Comm comm, int keyval, void *value, void *extra) {
    (void)comm, (void)keyval, (void)value, (void)extra;
    deletions += !refuse;
    return refuse;
}

int main(void) {
    MPI_Comm comm, copy;
    MPI_Datatype type;
    MPI_Request request;
    char data[3], *value;
    int key, kept, type_key, flag;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(copy_plus_one, count_deletion, &key, NULL);
    MPI_Comm_set_attr(comm, key, data);
    MPI_Comm_set_attr(comm, key, data + 1);
    CHECK_EQ(deletions, 1);

    refuse = MPI_ERR_OTHER;
    CHECK_CLASS(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER);
    CHECK(copy == MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_delete_attr(comm, key), MPI_ERR_OTHER);
    refuse = MPI_SUCCESS;

    /* A freed key lives on in its attributes. A nonblocking duplicate has those of the moment of the call. */
    kept = key;
    MPI_Comm_free_keyval(&key);
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
    MPI_Comm_idup(comm, &copy, &request);
    MPI_Comm_delete_attr(comm, kept);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(copy, kept, &value, &flag);
    CHECK(flag && value == data + 2);
    MPI_Comm_free(&copy);
    CHECK_EQ(deletions, 3);
    CHECK_CLASS(MPI_Comm_get_attr(comm, kept, &value, &flag), MPI_ERR_KEYVAL);

    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &type_key, NULL);
    MPI_Type_set_attr(MPI_INT, type_key, data);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_get_attr(type, type_key, &value, &flag);
    CHECK(flag && value == data);
    CHECK_CLASS(MPI_Comm_set_attr(comm, type_key, data), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_set_attr(comm, MPI_TAG_UB, data), MPI_ERR_KEYVAL);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
