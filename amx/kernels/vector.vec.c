/* The vector microkernel: a strip's sums stay in registers, while each group of depths is
 * broadcast from A and multiplied by a row of B. AVX-512 holds 8 rows of a whole panel; AVX2 and
 * plain C hold fewer rows of half a panel. */
#define HOT_IN_PLAIN_C
#include "kernels/prefetch.h"

#if defined(AMX_BACKEND_AVX2)
#define FLOAT_HEIGHT 6
#define BYTE_HEIGHT 4 /* the three-instruction product needs spare registers */
#define HALVES 1
#define THIN_ROWS 2
#define STEP_CYCLES 192
#define VNNI AMX_FEATURE_AVX_VNNI
#elif defined(AMX_BACKEND_GENERIC)
#define FLOAT_HEIGHT 2
#define BYTE_HEIGHT 2
#define HALVES 1
#define THIN_ROWS 1
#define STEP_CYCLES 256
#define VNNI 0
#else
#define FLOAT_HEIGHT 8
#define BYTE_HEIGHT 8
#define HALVES 2
#define THIN_ROWS 4
#define STEP_CYCLES 128
#define VNNI AMX_FEATURE_AVX512_VNNI
#endif

#if defined(AMX_BACKEND_GENERIC) || defined(AMX_BACKEND_MODEL)
#define MAY_LACK_VNNI 0
#define GROUPS_A_TURN 1
#else
#define MAY_LACK_VNNI 1
#define GROUPS_A_TURN 4
#endif

enum { MAX_HEIGHT = 8, GROUPS = 16 };

typedef enum {
    DOT_FLOAT,
    DOT_U8,    /* VNNI */
    DOT_U7,    /* without it: exact for 7-bit A alone */
    DOT_SPLIT, /* without it, for any A: the top bit is multiplied apart, so nothing saturates */
} dot_kind;

typedef struct {
    dot_kind dot;
    bool signed_a; /* 128 is added to A, and its share taken off the sums */
    size_t height;
} product;

ALWAYS_INLINE vi multiply_add(dot_kind dot, vi sum, vi a, vi b) {
#if MAY_LACK_VNNI
    if (dot == DOT_U7) {
        return vi_dot_u7(sum, a, b);
    }
    if (dot == DOT_SPLIT) {
        sum = vi_dot_u7(sum, vi_and(a, vi_set(0x7f7f7f7f)), b);
        return vi_dot_u7(sum, vi_and(a, vi_set(~0x7f7f7f7f)), b);
    }
#endif
    if (dot != DOT_FLOAT) {
        return vi_dot_u8(sum, a, b);
    }
#if HAS_BF16
    return vf_bits(vf_dot_bf16(vf_from_bits(sum), a, b));
#else
    return vf_bits(vf_fma(vf_from_bits(a), vf_from_bits(b), vf_from_bits(sum)));
#endif
}

typedef struct {
    vi sum[MAX_HEIGHT][2];
    vi excess[2];
} block;

ALWAYS_INLINE void add_group(product p, size_t rows, size_t halves, block *s, const char *a,
                             const char *b) {
    const vi top_bits = vi_set(~0x7f7f7f7f);
    vi weights[2];
    UNROLL_ALL
    for (size_t h = 0; h < halves; h++) {
        weights[h] = vi_load(b + h * HALF_BYTES);
        if (p.signed_a) {
            s->excess[h] = multiply_add(p.dot, s->excess[h], top_bits, weights[h]);
        }
    }
    UNROLL_ALL
    for (size_t r = 0; r < rows; r++) {
        vi x = vi_broadcast(a + r * STEP_BYTES);
        x = p.signed_a ? vi_xor(x, top_bits) : x;
        UNROLL_ALL
        for (size_t h = 0; h < halves; h++) {
            s->sum[r][h] = multiply_add(p.dot, s->sum[r][h], x, weights[h]);
        }
    }
}

/* `rows` rows of `halves` halves, from the operands at these offsets in each pair of the batch. */
ALWAYS_INLINE void run_block(const amx_job *job, product p, size_t rows, size_t halves,
                             size_t a_offset, size_t b_offset, char *sums, prefetcher *ahead) {
    block s;
    s.excess[0] = s.excess[1] = vi_set(0);
    UNROLL_ALL
    for (size_t i = 0; i < rows * halves; i++) {
        char *at = sums + i / halves * SUM_ROW_BYTES + i % halves * LINE;
        s.sum[i / halves][i % halves] = job->accumulate ? vi_load(at) : vi_set(0);
    }
    const size_t b_step = job->b->group;
    const size_t l1_ahead = job->l1_ahead;
    for (size_t term = 0; term < job->count; term++) {
        const char *a = (const char *)job->batch[term].a + job->a_offset + a_offset;
        const char *b = (const char *)job->batch[term].b + job->b_offset + b_offset;
        for (size_t left = job->steps; left > 0; left--) {
            prefetcher_turn(ahead);
            if (l1_ahead != 0) {
                UNROLL_ALL
                for (size_t r = 0; r < rows; r++) {
                    prefetch_l1(a + l1_ahead + r * STEP_BYTES);
                }
            }
            UNROLL(GROUPS_A_TURN)
            for (size_t group = 0; group < GROUPS; group++) {
                add_group(p, rows, halves, &s, a + 4 * group, b + LINE * group);
            }
            a += p.height * STEP_BYTES;
            b += b_step;
        }
    }
    UNROLL_ALL
    for (size_t i = 0; i < rows * halves; i++) {
        vi sum = s.sum[i / halves][i % halves];
        vi_store(sums + i / halves * SUM_ROW_BYTES + i % halves * LINE,
                 p.signed_a ? vi_sub(sum, s.excess[i % halves]) : sum);
    }
}

/* So few rows that both halves fit in registers: B is read once, in order. */
ALWAYS_INLINE void run_thin(const amx_job *job, product p) {
    prefetcher ahead = prefetcher_start(job, job->panels * job->count * job->steps);
    for (size_t panel = 0; panel < job->panels; panel++) {
        char *sums = job->sums + panel * job->sums_panel;
        if (job->rows == 1) {
            run_block(job, p, 1, 2, 0, panel * job->b->panel, sums, &ahead);
        } else {
            run_block(job, p, THIN_ROWS, 2, 0, panel * job->b->panel, sums, &ahead);
        }
    }
}

ALWAYS_INLINE void multiply(const amx_job *job, product p) {
    if (job->rows <= THIN_ROWS) {
        run_thin(job, p);
        return;
    }
    const size_t passes = 2 / HALVES;
    const size_t strips = divide_up(job->rows, p.height);
    prefetcher ahead =
        prefetcher_start(job, job->panels * passes * strips * job->count * job->steps);
    for (size_t pass = 0; pass < job->panels * passes; pass++) {
        size_t panel = pass / passes;
        size_t half = pass % passes;
        size_t a = 0;
        size_t b = panel * job->b->panel + half * HALF_BYTES;
        char *sums = job->sums + panel * job->sums_panel + half * LINE;
        for (size_t row = 0; row < job->rows; row += p.height) {
            /* Fewer than four rows would only wait on the products' latency. */
            if (p.height > 4 && job->rows - row <= 4) {
                run_block(job, p, 4, HALVES, a, b, sums, &ahead);
            } else {
                run_block(job, p, p.height, HALVES, a, b, sums, &ahead);
            }
            if (job->side != NULL && half == passes - 1) {
                job->side->run(job->side, panel == 0 ? min_size(row + p.height, job->rows) : 0);
            }
            a += job->a_strip;
            sums += p.height * SUM_ROW_BYTES;
        }
    }
}

#define KERNEL(name, ...)                                                                          \
    static void name(const amx_job *job) { multiply(job, (product){__VA_ARGS__}); }

KERNEL(vector_float, DOT_FLOAT, false, FLOAT_HEIGHT)
KERNEL(vector_u8, DOT_U8, false, FLOAT_HEIGHT)
KERNEL(vector_s8, DOT_U8, true, BYTE_HEIGHT)
#if MAY_LACK_VNNI
KERNEL(vector_u7, DOT_U7, false, BYTE_HEIGHT)
KERNEL(vector_split_u8, DOT_SPLIT, false, BYTE_HEIGHT)
KERNEL(vector_split_s8, DOT_SPLIT, true, BYTE_HEIGHT)
#endif

#define ROW(type_bits, features, mnemonic, function, rows)                                         \
    {                                                                                              \
        .types = (type_bits), .needs = (features), .instruction = (mnemonic), .run = (function),   \
        .height = (rows), .step_cycles = STEP_CYCLES, .thin_rows = THIN_ROWS,                      \
        .by_halves = HALVES == 1                                                                   \
    }

#if defined(AMX_BACKEND_GENERIC)
#define FLOAT_NAME "f32"
#define BYTE_NAME "int8"
#else
#define FLOAT_NAME (HAS_BF16 ? "vdpbf16ps" : "vfmadd231ps")
#define BYTE_NAME "vpdpbusd"
#endif

const amx_microkernel BACKEND(amx_code_vector)[] = {
    ROW(TYPE_BIT(HAS_BF16 ? AMX_BF16 : AMX_F32), 0, FLOAT_NAME, vector_float, FLOAT_HEIGHT),
    ROW(TYPE_BIT(AMX_U8) | TYPE_BIT(AMX_U7), VNNI, BYTE_NAME, vector_u8, FLOAT_HEIGHT),
    ROW(TYPE_BIT(AMX_S8), VNNI, BYTE_NAME, vector_s8, BYTE_HEIGHT),
#if MAY_LACK_VNNI
    ROW(TYPE_BIT(AMX_U7), 0, "vpmaddubsw", vector_u7, BYTE_HEIGHT),
    ROW(TYPE_BIT(AMX_U8), 0, "vpmaddubsw-split", vector_split_u8, BYTE_HEIGHT),
    ROW(TYPE_BIT(AMX_S8), 0, "vpmaddubsw-split", vector_split_s8, BYTE_HEIGHT),
#endif
    {0},
};
