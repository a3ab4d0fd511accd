/* The part of OpenVINO's C API that the provider calls. A status of 0 is success. */
#pragma once

#include "tools/report/text.h"

#include <amx/cpu.h>

typedef struct ov_core ov_core;
typedef struct ov_model ov_model;
typedef struct ov_compiled ov_compiled;
typedef struct ov_request ov_request;
typedef struct ov_tensor ov_tensor;

typedef enum { OV_BF16 = 2, OV_F16 = 3, OV_F32 = 4, OV_I8 = 7, OV_I32 = 9, OV_U8 = 16 } ov_type;

enum { OV_MOST_DIMS = 5 };

/* Its kernels read whole vectors past the end of a buffer, which malloc forgives and a mapping of
 * whole pages does not. So every buffer that it gets is this much longer. */
enum { OV_SLACK_BYTES = 1024 };

typedef struct {
    int64_t rank;
    const int64_t *dims;
} ov_shape;

#define OV_SHAPE(...) ((ov_shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})
#define OV_SCALAR ((ov_shape){0, (int64_t[]){0}})

typedef struct {
    const char *build, *description;
} ov_version;

typedef struct {
    int status;
    int64_t real_time, cpu_time;
    const char *name, *implementation, *type;
} ov_node;

typedef struct {
    ov_node *nodes;
    size_t count;
} ov_nodes;

/* Each function's name without its "ov_", its result and its parameters. */
#define OV_FUNCTIONS(F)                                                                            \
    F(get_openvino_version, int, ov_version *)                                                     \
    F(version_free, void, ov_version *)                                                            \
    F(get_last_err_msg, char *, void)                                                              \
    F(free, void, const char *)                                                                    \
    F(core_create, int, ov_core **)                                                                \
    F(core_get_property, int, const ov_core *, const char *, const char *, char **)                \
    F(core_read_model_from_memory_buffer, int, const ov_core *, const char *, size_t,              \
      const ov_tensor *, ov_model **)                                                              \
    F(core_compile_model, int, const ov_core *, const ov_model *, const char *, size_t,            \
      ov_compiled **, ...)                                                                         \
    F(model_free, void, ov_model *)                                                                \
    F(compiled_model_get_property, int, const ov_compiled *, const char *, char **)                \
    F(compiled_model_create_infer_request, int, const ov_compiled *, ov_request **)                \
    F(compiled_model_free, void, ov_compiled *)                                                    \
    F(infer_request_set_tensor, int, ov_request *, const char *, const ov_tensor *)                \
    F(infer_request_infer, int, ov_request *)                                                      \
    F(infer_request_get_profiling_info, int, const ov_request *, ov_nodes *)                       \
    F(profiling_info_list_free, void, ov_nodes *)                                                  \
    F(infer_request_free, void, ov_request *)                                                      \
    F(tensor_create_from_host_ptr, int, ov_type, ov_shape, void *, ov_tensor **)                   \
    F(tensor_free, void, ov_tensor *)

typedef struct {
#define OV_MEMBER(name, result, ...) result (*(name))(__VA_ARGS__);
    OV_FUNCTIONS(OV_MEMBER)
#undef OV_MEMBER
    label version;
    ov_core *core; /* once started */
} ov_runtime;

extern ov_runtime ov;

bool openvino_open(fault *why);

/* Starts the runtime under this cap, unless it has started. */
bool openvino_start(amx_isa cap, fault *why);

/* Applies SDPAToPagedAttention, as OpenVINO's own language-model pipeline does. */
void openvino_page_attention(ov_model *model);

/* Whether the runtime has BF16 arithmetic, or AMX, under its cap. */
bool openvino_has_bf16(void);
bool openvino_has_amx(void);

/* Whether a call's status is success. If not, `why` has the runtime's message on one line. */
bool openvino_succeeded(int status, const char *doing, fault *why);
