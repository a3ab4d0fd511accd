/* libxsmm 2's batch-reduce GEMM. It is column-major, so its A is our weights and its m our n. */
#include "llm_tasks/brgemm.h"
#include "tools/peers/library.h"
#include "tools/peers/peers.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { XSMM_F32 = 1, XSMM_BF16 = 2, XSMM_I32 = 8, XSMM_I8 = 12, XSMM_U8 = 13 };
enum { BETA_0 = 4, NO_RESET_TILES = 64, NO_SETUP_TILES = 128, VNNI_A = 256, BY_STRIDE = 4 };
enum { SSE3 = 1003, AVX2 = 1006, COOPER_LAKE = 1103, SAPPHIRE_RAPIDS = 1104 };

typedef struct {
    int m, n, k, lda, ldb, ldc;
    int a_type, b_type, out_type, sum_type;
} xsmm_shape;

typedef struct {
    int kind, a_stride, b_stride; /* in bytes */
    unsigned char unroll;
} xsmm_batch;

typedef struct {
    const void *op[4], *a[6], *b[6], *c[6];
} xsmm_arguments;

typedef void xsmm_gemm(const xsmm_arguments *);
typedef void xsmm_tiles(const void *saved);

static struct {
    void (*init)(void);
    int (*get_target_archid)(void);
    void (*set_target_archid)(int);
    const char *(*get_target_arch)(void);
    const char *(*get_typename)(int);
    int (*get_kernel_info)(xsmm_gemm *, void *);
    xsmm_gemm *(*dispatch_brgemm)(xsmm_shape, unsigned flags, unsigned prefetch, xsmm_batch);
    xsmm_tiles *(*dispatch_tilecfg_gemm)(xsmm_shape, unsigned flags);
    label version;
} xsmm;

typedef struct {
    xsmm_gemm *gemm;
    xsmm_tiles *configure, *release; /* NULL if it needs none, or does this itself */
    unsigned long long batch;
} xsmm_kernel;

static llm_status start(amx_isa cap, llm_case_info *info, bool *has_bf16) {
    const int most = cap == AMX_ISA_GENERIC                                  ? SSE3
                     : cap == AMX_ISA_AVX2                                   ? AVX2
                     : cap == AMX_ISA_AVX512 || amx_isa_missing(AMX_ISA_AMX) ? COOPER_LAKE
                                                                             : INT32_MAX;
    xsmm.init();
    if (xsmm.get_target_archid() > most) {
        xsmm.set_target_archid(most);
    }
    *has_bf16 = xsmm.get_target_archid() >= COOPER_LAKE;
    snprintf(info->impl, sizeof info->impl, "brgemm:%s%s", xsmm.get_target_arch(),
             xsmm.get_target_archid() >= SAPPHIRE_RAPIDS ? "_amx" : "");
    return LLM_OK;
}

static int type_of(amx_type type) {
    return type == AMX_F32    ? XSMM_F32
           : type == AMX_BF16 ? XSMM_BF16
           : type == AMX_U8   ? XSMM_U8
                              : XSMM_I32;
}

/* Where it has no generator for a shape, it hands out a scalar loop. */
static bool is_reference(xsmm_gemm *gemm) {
    struct {
        int kind;
        unsigned flops;
        size_t code_size;
        unsigned is_reference;
        char later_fields[64];
    } info = {0};
    return xsmm.get_kernel_info(gemm, &info) != 0 || info.is_reference;
}

static void *create(const llm_brgemm_shape *s) {
    enum { MOST_UNROLLED = 32, TWO_TILES = 32 };
    const int m = (int)s->m, n = (int)s->n, k = (int)s->k, size = (int)amx_type_size(s->in);
    const bool bytes = s->in == AMX_U8;
    const xsmm_shape shape = {.m = n,
                              .n = m,
                              .k = k,
                              .lda = n,
                              .ldb = k,
                              .ldc = n,
                              .a_type = bytes ? XSMM_I8 : type_of(s->in),
                              .b_type = type_of(s->in),
                              .out_type = type_of(s->out),
                              .sum_type = bytes ? XSMM_I32 : XSMM_F32};
    unsigned flags = (s->accumulates ? 0 : BETA_0) | (s->in == AMX_F32 ? 0 : VNNI_A);
    const bool tiles = xsmm.get_target_archid() >= SAPPHIRE_RAPIDS;
    xsmm_kernel made = {.batch = s->batch};
    /* A kernel with tails may need more than one configuration. */
    if (tiles && (m % TWO_TILES == 0 || m <= TWO_TILES / 2) && n % TWO_TILES == 0) {
        made.configure = xsmm.dispatch_tilecfg_gemm(shape, flags | NO_RESET_TILES);
        made.release = xsmm.dispatch_tilecfg_gemm(shape, flags | NO_SETUP_TILES);
        flags |= made.configure && made.release ? NO_RESET_TILES | NO_SETUP_TILES : 0;
    }
    const unsigned char unroll = tiles && s->batch <= MOST_UNROLLED ? (unsigned char)s->batch : 0;
    made.gemm = xsmm.dispatch_brgemm(shape, flags, 0,
                                     (xsmm_batch){BY_STRIDE, n * k * size, m * k * size, unroll});
    return made.gemm && !is_reference(made.gemm)
               ? memcpy(must_allocate(1, sizeof made), &made, sizeof made)
               : NULL;
}

static void enter(void *kernel) {
    const xsmm_kernel *self = kernel;
    if (self->configure) {
        self->configure(NULL);
    }
}

static void leave(void *kernel) {
    const xsmm_kernel *self = kernel;
    if (self->release) {
        self->release(NULL);
    }
}

static bool call(void *kernel, const void *a, const void *b, void *c, void *scratch) {
    (void)scratch;
    const xsmm_kernel *self = kernel;
    self->gemm(&(xsmm_arguments){.op[2] = &self->batch, .a = {b}, .b = {a}, .c = {c}});
    return true;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    static const llm_brgemm_library library = {start, create, free, enter, leave, call};
    return llm_brgemm_prepare(&library, data, layer, setup, info, prepared);
}

static const char *version(void) { return xsmm.version.text; }

/* It has no call for this, so it is read from the name of its file. */
static label version_of(void *handle) {
    const struct link_map *loaded = NULL;
    char *path = dlinfo(handle, RTLD_DI_LINKMAP, (void *)&loaded) == 0
                     ? realpath(loaded->l_name, NULL)
                     : NULL;
    const char *suffix = path ? strstr(strrchr(path, '/'), ".so.") : NULL;
    const label found = label_of("%s", suffix ? suffix + strlen(".so.") : "2");
    free(path);
    return found;
}

const llm_provider *libxsmm_load(fault *why) {
    static const llm_provider provider = {.name = "libxsmm",
                                          .summary =
                                              "libxsmm's batch-reduce GEMM, at the kernel layer",
                                          .version = version,
                                          .prepare = prepare,
                                          LLM_BRGEMM_CALLS};
    static const peer_library library = {"libxsmm", "AMX_MFU_LIBXSMM",
                                         "libxsmm/portable/libxsmm.so.2*", "libxsmm.so.2"};
#define SYMBOL(name)                                                                               \
    { "libxsmm_" #name, &xsmm.name }
    static const peer_symbol symbols[] = {SYMBOL(init),
                                          SYMBOL(get_target_archid),
                                          SYMBOL(set_target_archid),
                                          SYMBOL(get_target_arch),
                                          SYMBOL(get_typename),
                                          SYMBOL(get_kernel_info),
                                          SYMBOL(dispatch_brgemm),
                                          SYMBOL(dispatch_tilecfg_gemm)};
    void *handle = peer_library_open(&library, symbols, COUNT_OF(symbols), why);
    if (!handle) {
        return NULL;
    }
    xsmm.version = version_of(handle);
    if (strcmp(xsmm.get_typename(XSMM_I8), "i8") != 0) {
        fault_set(why, "--provider: libxsmm %s does not have the interface of 2.0", version());
        return NULL;
    }
    return &provider;
}
