/* 2:L sparsity, for the format that includes this, whose values have SPARSE_BYTES.
 *
 * A piece is the lines that the kernels would load of one half of a panel: 32 BF16 depths, or 64
 * bytes. It is stored as a bit for each of their places, then the values whose bit is set. Exactly
 * L - 2 of each L are stored, be they zero or not, so a group that is whole runs and whole pieces
 * deep has a fixed size. Where runs straddle pieces, the pieces vary, and the group starts with
 * their offsets. */
#pragma once

#include "kernels/prefetch.h"

#define OF_BYTES (SPARSE_BYTES == 1)
#define SLOT ((size_t)(OF_BYTES ? 1 : HAS_BF16 ? 2 : 4)) /* bytes of a value once it is loaded */
#define LINE_PLACES (LINE / SLOT)
#define SPARSE_DEPTH ((size_t)LINE / SPARSE_BYTES)
#define SPARSE_LINES (SPARSE_DEPTH * HALF_WIDTH / LINE_PLACES)
#define SPARSE_STEPS (SPARSE_LINES / 16)
#define MASK_BYTES (SPARSE_DEPTH * HALF_WIDTH / 8)

enum { SPARSE_HEIGHT = 4, MOST_GROUP_DEPTH = 7 * LINE, OFFSETS_BYTES = 32 };

static amx_panel_layout sparse_layout(const amx_plain_weights *plain) {
    const size_t run = plain->sparsity, deep = run >> __builtin_ctzl(run);
    const size_t values = deep * SPARSE_DEPTH / run * (run - 2) * PANEL_WIDTH;
    return (amx_panel_layout){.group = (deep > 1 ? OFFSETS_BYTES : 0) + 2 * deep * MASK_BYTES +
                                       values * SPARSE_BYTES,
                              .group_steps = deep * SPARSE_STEPS,
                              .sparsity = (unsigned char)run,
                              .slack = LINE};
}

/* One channel's values for a group, and which of them are stored. */
typedef struct {
    uint16_t value[MOST_GROUP_DEPTH];
    bool stored[MOST_GROUP_DEPTH];
} sparse_column;

static void read_column(const amx_channels *channels, size_t column, size_t first, size_t depths,
                        sparse_column *out) {
    const amx_plain_weights *plain = channels->plain;
    const size_t run = plain->sparsity;
    for (size_t start = 0; start < depths; start += run) {
        size_t room = run - 2;
        for (size_t i = start; i < start + run; i++) {
            out->value[i] = 0;
            if (column < channels->count && first + i < plain->k) {
                const size_t at = amx_plain_index(plain, channels->first + column, first + i);
                memcpy(&out->value[i], (const char *)plain->values + at * SPARSE_BYTES,
                       SPARSE_BYTES);
            }
            out->stored[i] = (out->value[i] & 0x7fff) != 0;
            room -= out->stored[i];
        }
        for (size_t i = start; room > 0; i++) {
            room -= !out->stored[i];
            out->stored[i] = true;
        }
    }
}

#if defined(AMX_BACKEND_AVX2) && !OF_BYTES
#include "formats/sparse_avx2.h"
#else
#define BY_COLUMN(run) ((void)(run), false)
#define pack_columns(columns, piece) (void)0
#define decode_columns(piece, out) (void)0
#define add_columns(piece, a, rows, sums) (void)0
#endif

/* Each half of a group has its pieces together, so either can be packed alone. */
ALWAYS_INLINE size_t half_start(const amx_panel_layout *layout, size_t half) {
    const size_t header = layout->group_steps > SPARSE_STEPS ? OFFSETS_BYTES : 0;
    return header + half * (layout->group - header) / 2;
}

static void sparse_pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                        size_t half) {
    const size_t deep = layout->group_steps / SPARSE_STEPS, per_lane = 4 / SLOT;
    sparse_column columns[HALF_WIDTH];
    for (size_t first = 0; first < channels->plain->k;
         first += deep * SPARSE_DEPTH, panel += layout->group) {
        for (size_t column = 0; column < HALF_WIDTH; column++) {
            read_column(channels, column, first, deep * SPARSE_DEPTH, &columns[column]);
        }
        char *at = panel + half_start(layout, half);
        if (BY_COLUMN(layout->sparsity)) {
            pack_columns(columns, at);
            continue;
        }
        for (size_t piece = 0; piece < deep; piece++) {
            if (deep > 1) {
                /* The second half may have no channels, and then its pieces are all empty masks. */
                ((uint16_t *)panel)[2 * piece + 1] = (uint16_t)half_start(layout, 1);
                ((uint16_t *)panel)[2 * piece + half] = (uint16_t)(at - panel);
            }
            uint8_t *mask = (uint8_t *)at;
            at += MASK_BYTES;
            for (size_t place = 0; place < SPARSE_DEPTH * HALF_WIDTH; place++) {
                const sparse_column *column = &columns[place / per_lane % HALF_WIDTH];
                const size_t depth =
                    piece * SPARSE_DEPTH + place / LINE_PLACES * per_lane + place % per_lane;
                if (column->stored[depth]) {
                    mask[place / 8] |= (uint8_t)(1U << place % 8);
                    memcpy(at, &column->value[depth], SPARSE_BYTES);
                    at += SPARSE_BYTES;
                }
            }
        }
    }
}

/* Walks the lines of a piece. */
typedef struct {
    const char *masks, *values;
    size_t usual; /* values in a line: a dry run has no masks to count */
} sparse_reader;

/* Piece `index` of a group: they count by halves, then by depth. */
ALWAYS_INLINE sparse_reader sparse_piece(const amx_panel_layout *layout, const char *group,
                                         size_t index) {
    const size_t deep = layout->group_steps / SPARSE_STEPS;
#if defined(AMX_BACKEND_DRY)
    const char *at = group + half_start(layout, index % 2) + index / 2 * (layout->group / 2 / deep);
    vi_load(at); /* the masks */
    return (sparse_reader){at, at + MASK_BYTES,
                           LINE_PLACES * (layout->sparsity - 2U) / layout->sparsity};
#else
    const char *at =
        group + (deep > 1 ? ((const uint16_t *)group)[index] : index * layout->group / 2);
    return (sparse_reader){at, at + MASK_BYTES, 0};
#endif
}

#if OF_BYTES
typedef uint64_t line_mask;
#elif HAS_BF16
typedef uint32_t line_mask;
#else
typedef uint16_t line_mask;
#endif

ALWAYS_INLINE line_mask mask_at(const char *masks, size_t line) {
    line_mask mask;
    memcpy(&mask, masks + line * sizeof mask, sizeof mask);
    return mask;
}

ALWAYS_INLINE void pass_line(sparse_reader *r, size_t line) {
#if defined(AMX_BACKEND_DRY)
    (void)line;
    r->values += r->usual * SPARSE_BYTES;
#else
    r->values += (size_t)__builtin_popcountll(mask_at(r->masks, line)) * SPARSE_BYTES;
#endif
}

ALWAYS_INLINE vi read_line(sparse_reader *r, size_t line) {
    const char *from = r->values;
    pass_line(r, line);
    __asm__("" : "+r"(r->masks)); /* a mask register is quicker loaded than moved to */
    const line_mask mask = mask_at(r->masks, line);
    return OF_BYTES ? vi_load_sparse_u8(from, mask) : vi_load_sparse_bf16(from, (uint32_t)mask);
}

static void sparse_decode(const amx_panel_layout *given, const char *stored, size_t first,
                          size_t end, char *out) {
    const amx_panel_layout layout = *given;
    const size_t group_pieces = 2 * layout.group_steps / SPARSE_STEPS;
    const size_t lines = SPARSE_LINES / PIECE_PARTS;
    size_t index = first / PIECE_PARTS % group_pieces;
    const char *group = stored + first / PIECE_PARTS / group_pieces * layout.group;
    sparse_reader r = sparse_piece(&layout, group, index);
    for (size_t line = 0; line < first % PIECE_PARTS * lines; line++) {
        pass_line(&r, line);
    }
    for (size_t part = first; part < end; part++) {
        const size_t piece = part / PIECE_PARTS, start = part % PIECE_PARTS * lines;
        if (part > first && start == 0) {
            if (++index == group_pieces) {
                index = 0;
                group += layout.group;
            }
            r = sparse_piece(&layout, group, index);
        }
        char *to = out + piece / 2 * SPARSE_STEPS * PANEL_STEP_BYTES + piece % 2 * HALF_BYTES +
                   start * LINE;
        if (BY_COLUMN(layout.sparsity)) {
            decode_columns(r.masks, to);
            continue;
        }
        UNROLL_ALL
        for (size_t line = 0; line < lines; line++) {
            vi_store(to + line / 16 * PANEL_STEP_BYTES + line % 16 * LINE,
                     read_line(&r, start + line));
        }
    }
}

ALWAYS_INLINE vi sparse_product(vi sum, vi x, vi weights, bool vnni) {
    (void)vnni;
#if OF_BYTES && MAY_LACK_VNNI
    return vnni ? vi_dot_u8(sum, x, weights) : vi_dot_u7(sum, x, weights);
#elif OF_BYTES
    return vi_dot_u8(sum, x, weights);
#elif HAS_BF16
    return vf_bits(vf_dot_bf16(vf_from_bits(sum), x, weights));
#else
    return vf_bits(vf_fma(vf_from_bits(x), vf_from_bits(weights), vf_from_bits(sum)));
#endif
}

ALWAYS_INLINE vi sparse_add(vi a, vi b) {
    return OF_BYTES ? vi_add(a, b) : vf_bits(vf_add(vf_from_bits(a), vf_from_bits(b)));
}

/* Each row has an equal share of the sums. */
ALWAYS_INLINE void add_lines(sparse_reader r, const char *a, size_t rows, bool vnni,
                             vi sums[SPARSE_HEIGHT]) {
    const size_t chains = SPARSE_HEIGHT / rows;
    UNROLL_ALL
    for (size_t line = 0; line < SPARSE_LINES; line++) {
        const vi weights = read_line(&r, line);
        const char *x = a + line / 16 * SPARSE_HEIGHT * STEP_BYTES + line % 16 * 4;
        UNROLL_ALL
        for (size_t row = 0; row < rows; row++) {
            vi *sum = &sums[row * chains + line % chains];
            *sum = sparse_product(*sum, vi_broadcast(x + row * STEP_BYTES), weights, vnni);
        }
    }
}

/* Adds a piece times `rows` rows to one half of their sums. */
ALWAYS_INLINE void add_sparse_piece(sparse_reader r, const char *a, size_t rows, bool vnni,
                                    size_t run, bool adds, char *out) {
    const size_t chains = SPARSE_HEIGHT / rows;
    vi sums[SPARSE_HEIGHT] = {vi_set(0), vi_set(0), vi_set(0), vi_set(0)};
    if (BY_COLUMN(run)) {
        add_columns(r.masks, a, rows, sums);
    } else {
        add_lines(r, a, rows, vnni, sums);
    }
    UNROLL_ALL
    for (size_t row = 0; row < rows; row++) {
        vi sum = sums[row * chains];
        UNROLL_ALL
        for (size_t chain = 1; chain < chains; chain++) {
            sum = sparse_add(sum, sums[row * chains + chain]);
        }
        char *at = out + row * SUM_ROW_BYTES;
        vi_store(at, adds ? sparse_add(sum, vi_load(at)) : sum);
    }
}

/* The panels in turns, a piece of each, and each in the order in which it is stored. */
ALWAYS_INLINE void sparse_strip(const amx_job *job, const char *a, size_t rows, bool vnni,
                                char *out, prefetcher *ahead) {
    const amx_panel_layout layout = *job->b;
    const size_t panels = job->panels, sums_panel = job->sums_panel;
    const char *group = job->batch->b;
    for (size_t first = 0; first < job->steps; first += layout.group_steps, group += layout.group) {
        const size_t deep = min_size(layout.group_steps, job->steps - first) / SPARSE_STEPS;
        for (size_t half = 0; half < 2; half++) {
            for (size_t piece = 0; piece < deep; piece++) {
                const size_t step = first + piece * SPARSE_STEPS;
                const bool adds = job->accumulate || step > 0;
                for (size_t panel = 0; panel < panels; panel++) {
                    const sparse_reader r =
                        sparse_piece(&layout, group + panel * layout.panel, 2 * piece + half);
                    prefetcher_keep_pace(ahead, r.masks, 10);
                    if (layout.sparsity > 4 && ahead->b_ahead != 0) {
                        prefetch_lines(r.masks + ahead->b_ahead + (size_t)10 * LINE, 6);
                    }
                    const char *x = a + step * SPARSE_HEIGHT * STEP_BYTES;
                    __asm__ volatile("" : "+r"(x)); /* or GCC keeps its broadcasts, on the stack */
                    add_sparse_piece(r, x, rows, vnni, layout.sparsity, adds,
                                     out + panel * sums_panel + half * LINE);
                }
            }
        }
    }
}

ALWAYS_INLINE void sparse_multiply(const amx_job *job, bool vnni) {
    const size_t strips = divide_up(job->rows, SPARSE_HEIGHT);
    prefetcher ahead =
        prefetcher_start_paced(job, strips * job->panels * 2 * job->steps / SPARSE_STEPS);
    for (size_t strip = 0; strip < strips; strip++) {
        const char *a = (const char *)job->batch->a + strip * job->a_strip;
        char *out = job->sums + strip * SPARSE_HEIGHT * SUM_ROW_BYTES;
        if (job->rows - strip * SPARSE_HEIGHT == 1) {
            sparse_strip(job, a, 1, vnni, out, &ahead);
        } else {
            sparse_strip(job, a, SPARSE_HEIGHT, vnni, out, &ahead);
        }
    }
}

static void sparse_thin(const amx_job *job) { sparse_multiply(job, true); }

#define SPARSE_ROW(type_bits, features, mnemonic, function)                                        \
    {                                                                                              \
        .types = (type_bits), .needs = (features), .instruction = (mnemonic), .run = (function),   \
        .height = SPARSE_HEIGHT, .halves = 2, .step_cycles = 96, .thin_rows = SPARSE_HEIGHT        \
    }

/* Bytes of other kinds go through the decoder. */
#if OF_BYTES && MAY_LACK_VNNI
static void sparse_thin_u7(const amx_job *job) { sparse_multiply(job, false); }
#endif
static const amx_microkernel sparse_kernels[] = {
#if OF_BYTES
    SPARSE_ROW(TYPE_BIT(AMX_U8) | TYPE_BIT(AMX_U7), VNNI, "vpdpbusd", sparse_thin),
#if MAY_LACK_VNNI
    SPARSE_ROW(TYPE_BIT(AMX_U7), 0, "vpmaddubsw", sparse_thin_u7),
#endif
#else
    SPARSE_ROW(TYPE_BIT(HAS_BF16 ? AMX_BF16 : AMX_F32), 0, HAS_BF16 ? "vdpbf16ps" : "f32",
               sparse_thin),
#endif
    {0},
};

static const amx_format_def sparse_format = {
    .name = OF_BYTES ? "s8-sparse" : "bf16-sparse",
    .bits = (size_t)8 * SPARSE_BYTES,
    .integer = OF_BYTES,
    .channel_scale = OF_BYTES ? amx_plain_scale : NULL,
    .layout = sparse_layout,
    .pack = sparse_pack,
    .decode = sparse_decode,
    .thin = sparse_kernels,
};
