/* The vector microkernel: a strip's sums stay in registers, while each group of depths is
 * broadcast from A and multiplied by a row of B.
 *
 * AVX-512 holds 6 rows of two panels, which takes the fewest loads for each product; with one
 * panel and more rows, a busy SMT sibling costs 5-10% more. AVX2 holds 3 rows of one: half a
 * panel would fall in only half of L1's sets. Plain C has room for no more than that half. */
#define HOT_IN_PLAIN_C
#include "kernels/prefetch.h"

#if defined(AMX_BACKEND_AVX2)
#include "kernels/vector_avx2.h"
#define HEIGHT AVX2_ROWS
#define U7_HEIGHT AVX2_ROWS
#define LOW_HEIGHT 2 /* for the products that need spare registers */
#define HALVES 2
#define THIN_ROWS 2
#define STEP_CYCLES 96
#elif defined(AMX_BACKEND_GENERIC)
#define HEIGHT 2
#define LOW_HEIGHT 2
#define HALVES 1
#define THIN_ROWS 1
#define STEP_CYCLES 256
#else
#define HEIGHT 6
#define U7_HEIGHT 4
#define LOW_HEIGHT 4
#define HALVES 4
#define THIN_ROWS 4
#define STEP_CYCLES 96
#endif

enum { MOST_ROWS = 6 };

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
#elif defined(AMX_BACKEND_AVX512)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); /* or GCC moves sums about */
    return sum;
#else
    return vf_bits(vf_fma(vf_from_bits(a), vf_from_bits(b), vf_from_bits(sum)));
#endif
}

/* Where a block is. Of its rows, only `rows` exist. */
typedef struct {
    size_t a_offset, b_offset; /* into each pair of the batch */
    size_t rows;
    char *sums;
} place;

typedef struct {
    vi sum[MOST_ROWS][4];
    vi excess[4];
    const char *a[MOST_ROWS], *b[2];
    size_t along; /* the rows of A */
} block;

ALWAYS_INLINE void add_group(product p, size_t rows, size_t halves, block *s, size_t group) {
#if defined(AMX_BACKEND_AVX2)
    if (halves == HALVES && p.dot == DOT_U7) {
        avx2_add_u7(rows, s->sum, s->a, s->along + 4 * group, s->b[0] + group * LINE);
        return;
    }
    if (halves == HALVES && p.dot != DOT_SPLIT && !p.signed_a) {
        avx2_add_fused(p.dot == DOT_U8, rows, s->sum, s->a, s->along + 4 * group,
                       s->b[0] + group * LINE);
        return;
    }
#endif
    const vi top_bits = vi_set(~0x7f7f7f7f);
    vi weights[4];
    UNROLL_ALL
    for (size_t h = 0; h < halves; h++) {
        weights[h] = vi_load(s->b[h / 2] + h % 2 * HALF_BYTES + group * LINE);
        if (p.signed_a) {
            s->excess[h] = multiply_add(p.dot, s->excess[h], top_bits, weights[h]);
        }
    }
    UNROLL_ALL
    for (size_t r = 0; r < rows; r++) {
        vi x = vi_broadcast(s->a[r] + s->along + 4 * group);
        x = p.signed_a ? vi_xor(x, top_bits) : x;

        UNROLL_ALL
        for (size_t h = 0; h < halves; h++) {
            s->sum[r][h] = multiply_add(p.dot, s->sum[r][h], x, weights[h]);
        }
    }
}

/* Unrolled further, this is 3-5% slower on Zen 3. The wide cores that have BF16 need it only for a
 * thin piece, and Zen 5 gains a point without it. */
ALWAYS_INLINE void add_step(product p, size_t rows, size_t halves, block *s) {
    const bool unrolls = MAY_LACK_VNNI && (!HAS_BF16 || halves == 1);
    const size_t turn = unrolls && !p.signed_a && p.dot != DOT_SPLIT ? 4 : 1;
    const size_t end = s->along + STEP_BYTES;
    UNROLL(1)
    do {
        UNROLL_ALL
        for (size_t group = 0; group < turn; group++) {
            add_group(p, rows, halves, s, group);
        }
        s->along += 4 * turn;
        __asm__("" : "+r"(s->along)); /* or the compiler steps each row's pointer */
        s->b[0] += turn * LINE;
        s->b[1] += turn * LINE;
    } while (s->along != end);
}

/* The old sums are added last, so that no product waits for them. */
ALWAYS_INLINE void store_block(const amx_job *job, product p, size_t rows, size_t halves,
                               char *sums, bool accumulate, block *s) {
    char *const panels[2] = {sums, sums + job->sums_panel};
    UNROLL_ALL
    for (size_t i = 0; i < rows * halves; i++) {
        size_t h = i % halves;
        char *to = panels[h / 2] + i / halves * SUM_ROW_BYTES + h % 2 * LINE;
        vi sum = p.signed_a ? vi_sub(s->sum[i / halves][h], s->excess[h]) : s->sum[i / halves][h];
        if (accumulate) {
            sum = p.dot == DOT_FLOAT ? vf_bits(vf_add(vf_from_bits(sum), vf_load(to)))
                                     : vi_add(sum, vi_load(to));
        }
        vi_store(to, sum);
    }
}

ALWAYS_INLINE void clear_block(size_t rows, size_t halves, block *s) {
    UNROLL_ALL
    for (size_t i = 0; i < rows * halves; i++) {
        s->excess[i % halves] = s->sum[i / halves][i % halves] = vi_set(0);
    }
}

/* A may be the caller's own matrix, so rows past the `real` ones repeat the last. */
ALWAYS_INLINE void point_at_rows(const amx_job *job, size_t term, size_t offset, size_t rows,
                                 size_t real, block *s) {
    UNROLL_ALL
    for (size_t r = 0; r < rows; r++) {
        s->a[r] = (const char *)job->batch[term].a + offset + min_size(r, real - 1) * job->a_row;
    }
}

ALWAYS_INLINE void run_block(const amx_job *job, product p, size_t rows, size_t halves, bool whole,
                             place at, prefetcher *ahead) {
    block s;
    clear_block(rows, halves, &s);
    const size_t a_skip = job->a_step - STEP_BYTES;
    const size_t b_skip = job->b->group - HALF_BYTES;
    const size_t l1_ahead = job->l1_ahead;
    for (size_t term = 0; term < job->count; term++) {
        point_at_rows(job, term, at.a_offset, rows, whole ? rows : at.rows, &s);
        s.b[0] = (const char *)job->batch[term].b + at.b_offset;
        s.b[1] = s.b[0] + job->b->panel;
        s.along = 0;
        for (size_t left = job->steps; left > 0; left--) {
            prefetcher_turn(ahead);
            if (__builtin_expect(l1_ahead != 0, 0)) {
                UNROLL_ALL
                for (size_t r = 0; r < rows; r++) {
                    prefetch_l1(s.a[r] + s.along + l1_ahead);
                }
            }
            add_step(p, rows, halves, &s);
            s.along += a_skip;
            s.b[0] += b_skip;
            s.b[1] += b_skip;
        }
    }
    store_block(job, p, rows, halves, at.sums, job->accumulate, &s);
}

/* All the strips against `halves` halves, from half number `first` on. */
ALWAYS_INLINE void run_column(const amx_job *job, product p, size_t halves, size_t first,
                              prefetcher *ahead) {
    place at = {job->a_offset, job->b_offset + first / 2 * job->b->panel + first % 2 * HALF_BYTES,
                job->rows, job->sums + first / 2 * job->sums_panel + first % 2 * LINE};
    for (size_t row = 0; row < job->rows; row += p.height, at.rows -= p.height) {
        /* A block of fewer than eight sums would only wait on the products' latency. */
        if (at.rows >= p.height) {
            run_block(job, p, p.height, halves, true, at, ahead);
        } else if (p.height > 2 && halves == HALVES && at.rows <= 2) {
            run_block(job, p, 2, halves, false, at, ahead);
        } else if (p.height > 4 && at.rows <= 4) {
            run_block(job, p, HEIGHT < 4 ? HEIGHT : 4, halves, false, at, ahead);
        } else {
            run_block(job, p, p.height, halves, false, at, ahead);
        }
        size_t done = min_size(row + p.height, job->rows);
        if (job->side != NULL && (first + halves) % 2 == 0 &&
            (done % (amx_side_strips(p.height) * p.height) == 0 || done == job->rows)) {
            job->side->run(job->side, first + halves == 2 * job->panels ? done : 0);
        }
        at.a_offset += job->a_strip;
        at.sums += p.height * SUM_ROW_BYTES;
    }
}

/* One step of half a panel, added to its sums in memory. */
ALWAYS_INLINE void add_piece(const amx_job *job, product p, size_t rows, block *s, char *sums,
                             bool accumulate) {
    clear_block(rows, 1, s);
    s->along = 0;
    add_step(p, rows, 1, s);
    store_block(job, p, rows, 1, sums, accumulate, s);
}

/* So few rows that B is read just once. Each panel is read in order: the hardware's prefetchers
 * lose track of two halves that are read side by side. */
ALWAYS_INLINE void run_thin(const amx_job *job, product p, size_t rows) {
    const amx_panel_layout b = *job->b;
    const size_t together = job->in_turns ? job->panels : 1;
    prefetcher ahead = prefetcher_start_paced(job, 2 * job->panels * job->count * job->steps);
    for (size_t first = 0; first < job->panels; first += together) {
        for (size_t term = 0; term < job->count; term++) {
            for (size_t piece = 0; piece < 2 * job->steps; piece++) {
                block s;
                point_at_rows(job, term, job->a_offset + piece / 2 * job->a_step, rows, job->rows,
                              &s);
                const char *from = (const char *)job->batch[term].b + job->b_offset +
                                   first * b.panel + piece / 2 * b.group + piece % 2 * HALF_BYTES;
                char *sums = job->sums + first * job->sums_panel + piece % 2 * LINE;
                const bool accumulate = job->accumulate || term > 0 || piece > 1;
                for (size_t i = 0; i < together; i++, from += b.panel, sums += job->sums_panel) {
                    prefetcher_keep_pace(&ahead, from, HALF_BYTES / LINE);
                    s.b[0] = s.b[1] = from;
                    add_piece(job, p, rows, &s, sums, accumulate);
                }
            }
        }
    }
}

ALWAYS_INLINE void multiply(const amx_job *job, product p) {
    if (job->rows == 1) {
        run_thin(job, p, 1);
        return;
    }
    if (HAS_BF16 && job->rows == 2) {
        run_thin(job, p, 2);
        return;
    }
    if (job->rows <= THIN_ROWS) {
        run_thin(job, p, THIN_ROWS);
        return;
    }
    const size_t halves = 2 * job->panels;
    const size_t blocks = divide_up(halves, HALVES) * divide_up(job->rows, p.height);
    prefetcher ahead = prefetcher_start(job, blocks * job->count * job->steps, 4);
    size_t half = 0;
    for (; half + HALVES <= halves; half += HALVES) {
        run_column(job, p, HALVES, half, &ahead);
    }
    if (HALVES == 4 && half < halves) {
        run_column(job, p, 2, half, &ahead);
    }
}

#define KERNEL(name, ...)                                                                          \
    static void name(const amx_job *job) { multiply(job, (product){__VA_ARGS__}); }

KERNEL(vector_float, DOT_FLOAT, false, HEIGHT)
KERNEL(vector_u8, DOT_U8, false, HEIGHT)
KERNEL(vector_s8, DOT_U8, true, LOW_HEIGHT)
#if MAY_LACK_VNNI
KERNEL(vector_u7, DOT_U7, false, U7_HEIGHT)
KERNEL(vector_split_u8, DOT_SPLIT, false, LOW_HEIGHT)
KERNEL(vector_split_s8, DOT_SPLIT, true, LOW_HEIGHT)
#endif

#define ROW(type_bits, features, mnemonic, function, rows)                                         \
    {                                                                                              \
        .types = (type_bits), .needs = (features), .instruction = (mnemonic), .run = (function),   \
        .height = (rows), .halves = HALVES, .step_cycles = STEP_CYCLES, .thin_rows = THIN_ROWS,    \
        .reads_in_place = true                                                                     \
    }

#if defined(AMX_BACKEND_GENERIC)
#define FLOAT_NAME "f32"
#define BYTE_NAME "int8"
#else
#define FLOAT_NAME (HAS_BF16 ? "vdpbf16ps" : "vfmadd231ps")
#define BYTE_NAME "vpdpbusd"
#endif

const amx_microkernel BACKEND(amx_code_vector)[] = {
    ROW(TYPE_BIT(HAS_BF16 ? AMX_BF16 : AMX_F32), 0, FLOAT_NAME, vector_float, HEIGHT),
    ROW(TYPE_BIT(AMX_U8) | TYPE_BIT(AMX_U7), VNNI, BYTE_NAME, vector_u8, HEIGHT),
    ROW(TYPE_BIT(AMX_S8), VNNI, BYTE_NAME, vector_s8, LOW_HEIGHT),
#if MAY_LACK_VNNI
    ROW(TYPE_BIT(AMX_U7), 0, "vpmaddubsw", vector_u7, U7_HEIGHT),
    ROW(TYPE_BIT(AMX_U8), 0, "vpmaddubsw-split", vector_split_u8, LOW_HEIGHT),
    ROW(TYPE_BIT(AMX_S8), 0, "vpmaddubsw-split", vector_split_s8, LOW_HEIGHT),
#endif
    {0},
};
