/* 4-bit integers in groups, multiplied by signed bytes that are quantised in the same groups. Each
 * group's integer sums are scaled by both sides' scales, and added up as floats. No product can
 * saturate, so the activations keep all eight bits even without VNNI. */
#define HOT_IN_PLAIN_C
#include "formats/int4.h"
#include "kernels/prefetch.h"

#if defined(AMX_BACKEND_AVX2)
#define HEIGHT 4
#define HALVES(rows) ((rows) == 1 ? 2 : 1) /* at once */
#elif defined(AMX_BACKEND_GENERIC)
#define HEIGHT 1
#define HALVES(rows) 1
#else
#define HEIGHT 8
#define HALVES(rows) 2
#endif

/* Codes 0 to 3 or 4 to 7 of each column, a byte each. */
ALWAYS_INLINE vi codes_of(vi line, size_t nibble) {
    return vi_and(nibble == 0 ? line : vi_shr(line, 4), vi_set(0x0f0f0f0f));
}

/* The kernels count in pieces of depth, and K may end within a group. */
typedef struct {
    size_t pieces, group_pieces, group_bytes, header;
    size_t a_step;
    bool zero_points;
} depths;

ALWAYS_INLINE depths depths_of(const amx_job *job) {
    const amx_panel_layout *b = job->b;
    return (depths){2 * job->steps,
                    b->depth / PIECE_DEPTH,
                    group_bytes(b->depth, b->zero_points),
                    header_bytes(b->zero_points),
                    job->a_step,
                    b->zero_points};
}

/* Where a row has a piece's activations. */
ALWAYS_INLINE const char *row_piece(const char *a, const depths *d, size_t piece) {
    return a + piece / 2 * d->a_step + piece % 2 * PIECE_DEPTH;
}

/* Adds a piece of each of `halves` halves. Without VNNI, its sums fit 16 bits. */
ALWAYS_INLINE void add_piece(const char *codes, const char *a, size_t rows, size_t halves,
                             bool vnni, vi sums[HEIGHT][2]) {
    const bool apart = !vnni || rows == 1; /* a lone row's chain would be too long */
    vi more[HEIGHT][2];
    UNROLL_ALL
    for (size_t four = 0; four < 8; four++) {
        vi weights[2];
        UNROLL_ALL
        for (size_t h = 0; h < halves; h++) {
            weights[h] =
                codes_of(vi_load(codes + h * CODE_PIECE_BYTES + four / 2 * LINE), four % 2);
        }
        UNROLL_ALL
        for (size_t i = 0; i < rows * halves; i++) {
            const size_t row = i / halves, h = i % halves;
            const vi x = vi_broadcast(a + row * STEP_BYTES + 4 * four);
            vi *sum = apart ? &more[row][h] : &sums[row][h];
            const vi old = apart && four == 0 ? vi_set(0) : *sum;
#if MAY_LACK_VNNI
            *sum =
                vnni ? vi_dot_u8(old, weights[h], x) : vi_dot_narrow(old, weights[h], x, four == 0);
#else
            *sum = vi_dot_u8(old, weights[h], x);
#endif
        }
    }
    if (!apart) {
        return;
    }
    UNROLL_ALL
    for (size_t i = 0; i < rows * halves; i++) {
        vi sum = more[i / halves][i % halves];
#if MAY_LACK_VNNI
        sum = vnni ? sum : vi_widen(sum, 1);
#endif
        sums[i / halves][i % halves] = vi_add(sums[i / halves][i % halves], sum);
    }
}

/* Scales one half of a row's sums of one group, and adds them to those at `out`. */
ALWAYS_INLINE void add_scaled(vf sum, vf scale, const amx_group_terms *terms, char *out) {
    const vf both = vf_mul(scale, vf_from_bits(vi_broadcast(&terms->scale)));
    vf_store(out, vf_fma(sum, both, vf_load(out)));
}

/* One group of one panel, from piece `first` of the job on. */
ALWAYS_INLINE void add_group(const depths *d, const char *group, size_t first, const char *a,
                             const amx_group_terms *terms, size_t rows, bool vnni, char *out,
                             prefetcher *ahead, bool thin) {
    const size_t halves = HALVES(rows), pieces = min_size(d->group_pieces, d->pieces - first);
    UNROLL(1)
    for (size_t half = 0; half < 2; half += halves) {
        vi sums[HEIGHT][2];
        UNROLL_ALL
        for (size_t i = 0; i < rows * halves; i++) {
            sums[i / halves][i % halves] = vi_broadcast(&terms[i / halves].start);
        }
        if (__builtin_expect(d->zero_points, 0)) {
            UNROLL_ALL
            for (size_t i = 0; i < rows * halves; i++) {
                const vi offset = vf_to_int(read_header(group, half + i % halves, true).offset);
                vi *sum = &sums[i / halves][i % halves];
                *sum = vi_add(*sum, vi_mul(offset, vi_set(terms[i / halves].start / -MIDDLE)));
            }
        }
        const char *codes = group + d->header + half * CODE_PIECE_BYTES;
        size_t piece = first;
        UNROLL(1)
        do {
            if (thin && half == 0) {
                prefetcher_keep_pace(ahead, codes, 9);
            }
            const char *x = row_piece(a, d, piece);
            __asm__ volatile("" : "+r"(x)); /* or GCC keeps each row's address, on the stack */
            add_piece(codes, x, rows, halves, vnni, sums);
            codes += 2 * CODE_PIECE_BYTES;
        } while (++piece < first + pieces);
        __asm__ volatile("" : "+r"(terms), "+r"(out)); /* likewise */
        UNROLL_ALL
        for (size_t h = 0; h < halves; h++) {
            const scaling by = read_header(group, half + h, false);
            UNROLL_ALL
            for (size_t row = 0; row < rows; row++) {
                add_scaled(vf_from_int(sums[row][h]), by.scale, &terms[row],
                           out + row * SUM_ROW_BYTES + (half + h) * LINE);
            }
        }
    }
}

ALWAYS_INLINE void clear_sums(char *out, size_t rows) {
    for (size_t line = 0; line < 2 * rows; line++) {
        vf_store(out + line * LINE, vf_zero());
    }
}

/* One strip against all the panels, a group of each in turns. */
ALWAYS_INLINE void run_strip(const amx_job *job, size_t strip, size_t rows, bool vnni,
                             prefetcher *ahead) {
    const depths d = depths_of(job);
    const size_t panels = job->panels, panel_bytes = job->b->panel, sums_panel = job->sums_panel;
    const bool thin = job->in_turns;
    const char *a = (const char *)job->batch->a + strip * job->a_strip;
    const char *b = job->batch->b;
    const amx_group_terms *terms = job->a_terms + strip * job->a_groups * HEIGHT;
    char *out = job->sums + strip * HEIGHT * SUM_ROW_BYTES;
    for (size_t panel = 0; !job->accumulate && panel < panels; panel++) {
        clear_sums(out + panel * sums_panel, rows);
    }
    for (size_t first = 0; first < d.pieces; first += d.group_pieces) {
        for (size_t panel = 0; panel < panels; panel++) {
            if (!thin) {
                prefetcher_turn(ahead);
            }
            add_group(&d, b + panel * panel_bytes, first, a, terms, rows, vnni,
                      out + panel * sums_panel, ahead, thin);
        }
        b += d.group_bytes;
        terms += HEIGHT;
    }
}

ALWAYS_INLINE void multiply(const amx_job *job, bool vnni) {
    const depths d = depths_of(job);
    const size_t strips = divide_up(job->rows, HEIGHT), blocks = strips * job->panels;
    prefetcher ahead = job->in_turns
                           ? prefetcher_start_paced(job, blocks * d.pieces)
                           : prefetcher_start(job, blocks * divide_up(d.pieces, d.group_pieces), 4);
    for (size_t strip = 0; strip < strips; strip++) {
        const size_t rows = job->rows - strip * HEIGHT;
        if (HEIGHT == 1 || rows == 1) {
            run_strip(job, strip, 1, vnni, &ahead);
        } else if (rows == 2) {
            run_strip(job, strip, min_size(2, HEIGHT), vnni, &ahead);
        } else if (HEIGHT > 4 && rows <= 4) {
            run_strip(job, strip, min_size(4, HEIGHT), vnni, &ahead);
        } else {
            run_strip(job, strip, HEIGHT, vnni, &ahead);
        }
    }
}

static void multiply_fused(const amx_job *job) { multiply(job, true); }
#if MAY_LACK_VNNI
static void multiply_narrow(const amx_job *job) { multiply(job, false); }
#endif

#define ROW(features, mnemonic, function)                                                          \
    {                                                                                              \
        .types = TYPE_BIT(AMX_S8), .needs = (features), .instruction = (mnemonic),                 \
        .run = (function), .height = HEIGHT, .halves = 2, .step_cycles = 128, .thin_rows = HEIGHT  \
    }

static const amx_microkernel vector_kernels[] = {
    ROW(VNNI, HEIGHT == 1 ? "int8" : "vpdpbusd", multiply_fused),
#if MAY_LACK_VNNI
    ROW(0, "vpmaddubsw", multiply_narrow),
#endif
    {0},
};

#if HAS_TILES
#include "formats/int4_a8_tiles.h"
#endif

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    const bool zero_points = plain->zeros != NULL;
    return (amx_panel_layout){.group = group_bytes(plain->group, zero_points) *
                                       divide_up(STEP_BYTES, plain->group),
                              .group_steps = divide_up(plain->group, STEP_BYTES),
                              .zero_points = zero_points,
                              .depth = (unsigned char)plain->group};
}

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    pack_groups(channels, layout, panel, half, true);
}

const amx_format_def BACKEND(amx_format_int4_a8) = {
    .name = "int4-a8",
    .bits = 4,
    .scale_bytes = sizeof(amx_bf16),
    .byte_groups = true,
    .groups = {128, 64, 32},
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .layout = layout_of,
    .pack = pack,
    .thin = vector_kernels,
#if HAS_TILES
    .tiles = &tile_kernel,
#endif
};
