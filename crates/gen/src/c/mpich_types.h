/* The release of MPICH whose ABI this is, as each library with that ABI says. A header that insists on another, as
   PETSc's may, is satisfied by -DMPICH_NUMVERSION=N. */
#define MPICH 1
#define MPICH_NAME 5
#define MPICH_VERSION "5.0.2"
#ifndef MPICH_NUMVERSION
#define MPICH_NUMVERSION 50002300
#endif
#define MPICH_RELEASE_TYPE_ALPHA 0
#define MPICH_RELEASE_TYPE_BETA 1
#define MPICH_RELEASE_TYPE_RC 2
#define MPICH_RELEASE_TYPE_PATCH 3
#define MPICH_CALC_VERSION(major, minor, revision, type, patch) \
    (((((major) * 100 + (minor)) * 100 + (revision)) * 10 + (type)) * 100 + (patch))
#define MPICH_HAS_C2F 1
/* Programs take this to mean that there is MPI-IO. */
#define ROMIO_VERSION 126

typedef int MPI_Fint;
typedef long MPI_Aint;
#ifdef __GNUC__
/* C89 and C++98 have long long only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#endif
typedef long long MPI_Count;
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
typedef MPI_Count MPI_Offset;

typedef struct MPI_Status {
    int MPI_internal[2];
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;

typedef struct {
    MPI_Fint MPI_internal[2];
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
} MPI_F08_status;

typedef struct MPIR_T_enum_s *MPI_T_enum;
typedef struct MPIR_T_cvar_handle_s *MPI_T_cvar_handle;
typedef struct MPIR_T_pvar_handle_s *MPI_T_pvar_handle;
typedef struct MPIR_T_pvar_session_s *MPI_T_pvar_session;
typedef struct MPIR_T_event_registration_s *MPI_T_event_registration;
typedef struct MPIR_T_event_instance_s *MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

/* The function behind MPI_COMM_DUP_FN and its kin */
int MPIR_Dup_fn(MPI_Comm, int keyval, void *extra_state, void *in, void *out, int *flag);
