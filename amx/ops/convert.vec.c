#include "ops/convert.h"

#include "isa/vec.h"

#include <float.h>

/* Rows are taken a few at a time: they stay in cache between their passes, and the lines that they
 * write to a packed layout are neighbours. */
enum { BATCH = 8 };

/* A row's value is ((x - mean) * gain * weight + bias), and is quantised by times `inverse`. */
typedef struct {
    const char *from;
    char *to;
    float mean, gain, inverse;
    float shift; /* see write_tame_bytes; kept here, or GCC works it out again for each line */
    bool tame;   /* all is finite, and x * weight * inverse is the quantised value */
} row_state;

ALWAYS_INLINE vf value_at(const amx_convert_call *c, const row_state *row, amx_type type,
                          bool normed, size_t column, size_t n) {
    vf x = vf_load_as(type, row->from, column, n);
    if (!normed) {
        return x;
    }
    if (c->norm.kind == AMX_NORM_LAYER) {
        x = vf_sub(x, vf_set(row->mean));
    }
    x = vf_mul(vf_mul(x, vf_set(row->gain)), vf_load_n(c->norm.weight + column, n));
    return c->norm.bias != NULL ? vf_add(x, vf_load_n(c->norm.bias + column, n)) : x;
}

typedef enum { FOLD_SUM, FOLD_SQUARES, FOLD_CENTRED_SQUARES, FOLD_LARGEST } fold_kind;

ALWAYS_INLINE vf fold_in(const amx_convert_call *c, const row_state *row, amx_type type,
                         bool normed, fold_kind kind, vf total, size_t column, size_t n) {
    vf x = value_at(c, row, type, normed && kind == FOLD_LARGEST, column, n);
    if (kind == FOLD_CENTRED_SQUARES) {
        x = vf_keep(vf_sub(x, vf_set(row->mean)), 0, n, vf_zero());
    }
    if (kind == FOLD_LARGEST) {
        /* Zero times what is not finite is a NaN, which max keeps in its second operand. */
        return vf_max(vf_abs(x), vf_fma(x, vf_zero(), total));
    }
    return kind == FOLD_SUM ? vf_add(total, x) : vf_fma(x, x, total);
}

ALWAYS_INLINE float fold(const amx_convert_call *c, const row_state *row, amx_type type,
                         bool normed, fold_kind kind) {
    enum { CHAINS = 4 };
    vf totals[CHAINS] = {vf_zero(), vf_zero(), vf_zero(), vf_zero()};
    size_t column = 0;
    for (; column + (size_t)CHAINS * LANES <= c->columns; column += (size_t)CHAINS * LANES) {
        UNROLL_ALL
        for (size_t i = 0; i < CHAINS; i++) {
            totals[i] = fold_in(c, row, type, normed, kind, totals[i], column + i * LANES, LANES);
        }
    }
    for (; column < c->columns; column += LANES) {
        totals[0] =
            fold_in(c, row, type, normed, kind, totals[0], column, lanes_left(column, c->columns));
    }
    if (kind == FOLD_LARGEST) {
        vf zero_or_nan = vf_zero();
        UNROLL_ALL
        for (size_t i = 0; i < CHAINS; i++) {
            zero_or_nan = vf_fma(totals[i], vf_zero(), zero_or_nan);
        }
        return vf_largest(vf_max(vf_max(totals[0], totals[1]), vf_max(totals[2], totals[3]))) +
               vf_sum(zero_or_nan);
    }
    return vf_sum(vf_add(vf_add(totals[0], totals[1]), vf_add(totals[2], totals[3])));
}

ALWAYS_INLINE vf weighted_at(const amx_convert_call *c, vf x, bool normed, size_t column,
                             size_t n) {
    return normed ? vf_mul(x, vf_load_n(c->norm.weight + column, n)) : x;
}

/* For quantising after an RMS norm with finite weights and no bias. The gain then moves only the
 * scale, so one pass finds both. Returns whether the row is tame; if not, it sets nothing. */
ALWAYS_INLINE bool measure_in_one_pass(const amx_convert_call *c, row_state *row, amx_type type,
                                       float *scale) {
    enum { CHAINS = 2 };
    vf squares[CHAINS] = {vf_zero(), vf_zero()}, sizes[CHAINS] = {vf_zero(), vf_zero()};
    size_t column = 0;
    for (; column + (size_t)CHAINS * LANES <= c->columns; column += (size_t)CHAINS * LANES) {
        UNROLL_ALL
        for (size_t i = 0; i < CHAINS; i++) {
            const vf x = vf_load_as(type, row->from, column + i * LANES, LANES);
            squares[i] = vf_fma(x, x, squares[i]);
            sizes[i] = vf_max(vf_abs(weighted_at(c, x, true, column + i * LANES, LANES)), sizes[i]);
        }
    }
    for (; column < c->columns; column += LANES) {
        const size_t n = lanes_left(column, c->columns);
        const vf x = vf_load_as(type, row->from, column, n);
        squares[0] = vf_fma(x, x, squares[0]);
        sizes[0] = vf_max(vf_abs(weighted_at(c, x, true, column, n)), sizes[0]);
    }
    const float mean_square = vf_sum(vf_add(squares[0], squares[1])) / (float)c->columns;
    const float largest = vf_largest(vf_max(sizes[0], sizes[1]));
    const float limit = (float)(amx_quantized_zero(c->out.type) - 1);
    const float found = largest / limit / sqrtf(mean_square + c->norm.epsilon);
    const bool is_zero = largest == 0 && found == 0 && isfinite(mean_square);
    if (!is_zero && !(largest >= 0x1p-100F && found >= 0x1p-126F && found <= 0x1p100F)) {
        return false;
    }
    *scale = found;
    row->inverse = is_zero ? 0 : limit / largest;
    row->tame = true;
    return true;
}

ALWAYS_INLINE void measure_row(const amx_convert_call *c, row_state *row, amx_type type,
                               bool normed, float *scale) {
    if (normed) {
        float squares;
        if (c->norm.kind == AMX_NORM_LAYER) {
            row->mean = fold(c, row, type, normed, FOLD_SUM) / (float)c->columns;
            squares = fold(c, row, type, normed, FOLD_CENTRED_SQUARES);
        } else {
            squares = fold(c, row, type, normed, FOLD_SQUARES);
        }
        row->gain = 1.0F / sqrtf(squares / (float)c->columns + c->norm.epsilon);
    }
    if (scale != NULL && HAS_TILES && c->out.type == AMX_F16) {
        /* A power of two brings the row to the top of FP16's range, so that no digit is lost. */
        const float largest = fold(c, row, type, normed, FOLD_LARGEST);
        const int exponent = isfinite(largest) && largest > 0x1p-112F ? ilogbf(largest) - 14 : -126;
        *scale = isfinite(largest) ? ldexpf(1, exponent) : NAN;
        row->inverse = ldexpf(1, -exponent);
    } else if (scale != NULL) {
        float largest = fold(c, row, type, normed, FOLD_LARGEST);
        float limit = (float)(amx_quantized_zero(c->out.type) - 1);
        *scale = largest / limit;
        /* A row too small for its inverse to be finite becomes zeros. */
        row->inverse = *scale >= 0x1p-126F ? limit / largest : 0.0F;
        row->tame = !normed && isfinite(largest);
    }
}

/* Adding 1.5 * 2^23 rounds a small number to a whole one, and leaves that in the lowest bits. */
ALWAYS_INLINE void write_tame_bytes(const amx_convert_call *c, const row_state *row, amx_type type,
                                    bool normed, size_t column, size_t columns, char *to) {
    const vf shift = vf_set(row->shift);
    UNROLL(4)
    for (size_t i = 0; i < columns; i += LANES) {
        const size_t n = lanes_left(i, columns);
        const vf x = vf_load_as(type, row->from, column + i, n);
        vi whole =
            vf_bits(vf_fma(weighted_at(c, x, normed, column + i, n), vf_set(row->inverse), shift));
#if defined(AMX_BACKEND_AVX2)
        whole = vi_and(whole, vi_set(255)); /* its narrowing saturates */
#endif
        vi_store_u8((uint8_t *)to + i, whole, n);
    }
}

/* One line of output: `columns` values from `column` on. `size` is that of an output element. */
ALWAYS_INLINE void write_line(const amx_convert_call *c, const row_state *row, amx_type type,
                              bool normed, size_t size, size_t column, size_t columns, char *to) {
    if (size == 1 && __builtin_expect(row->tame, 1)) {
        write_tame_bytes(c, row, type, normed, column, columns, to);
        return;
    }
#if HAS_BF16
    if (size == 2 && c->out.type == AMX_F16) {
        vf x[2];
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            const size_t n = lanes_left(h * LANES, columns);
            x[h] = n == 0 ? vf_zero() : value_at(c, row, type, normed, column + h * LANES, n);
        }
        const vf by = vf_set(row->inverse);
        vi_store_bytes(to, vf_join_f16(vf_mul(x[0], by), vf_mul(x[1], by)), 2 * columns);
        return;
    }
    if (size == 2 && columns == (size_t)2 * LANES) {
        vi_store(to, vf_join_bf16(value_at(c, row, type, normed, column, LANES),
                                  value_at(c, row, type, normed, column + LANES, LANES)));
        return;
    }
#endif
    UNROLL(4)
    for (size_t i = 0; i < columns; i += LANES) {
        size_t n = lanes_left(i, columns);
        vf x = value_at(c, row, type, normed, column + i, n);
        if (size == 1) {
            /* The floor turns a NaN, which has no byte, into a value in range. */
            int zero = amx_quantized_zero(c->out.type);
            x = vf_max(vf_mul(x, vf_set(row->inverse)), vf_set((float)(1 - zero)));
            vi_store_u8((uint8_t *)to + i, vi_add(vf_to_int(x), vi_set(zero)), n);
        } else if (size == 2) {
            vf_store_bf16((amx_bf16 *)to + i, x, n);
        } else {
            bool exact = type == AMX_BF16 && !normed;
            vf_store_n((float *)to + i, !exact && c->out.round ? vf_round_bf16(x) : x, n);
        }
    }
}

/* Out of line: a ragged end is rare, and its code is long. */
__attribute__((noinline)) static void write_tail(const amx_convert_call *c, const row_state *row,
                                                 size_t column, char *to) {
    write_line(c, row, c->type, c->norm.kind != AMX_NORM_NONE, amx_type_size(c->out.type), column,
               c->columns - column, to);
}

/* Moves `offset` from one step of a row to the next; `step` counts within the chunk. */
ALWAYS_INLINE void next_step(const amx_row_layout *out, size_t *step, size_t *offset) {
    *offset += out->step;
    if (++*step == out->chunk_steps) {
        *offset += out->chunk - *step * out->step;
        *step = 0;
    }
}

ALWAYS_INLINE void convert_batch(const amx_convert_call *c, const row_state *rows, size_t count,
                                 amx_type type, bool normed, size_t size) {
    const size_t width = LINE / size;
    size_t step = 0;
    size_t offset = 0;
    size_t column = 0;
    for (; column + width <= c->columns; column += width) {
        for (size_t r = 0; r < count; r++) {
            const row_state row = rows[r];
            write_line(c, &row, type, normed, size, column, width, row.to + offset);
        }
        next_step(&c->out, &step, &offset);
    }
    for (size_t r = 0; column < c->columns && r < count; r++) {
        amx_convert_call copy = *c; /* so that `c` stays in registers */
        write_tail(&copy, &rows[r], column, rows[r].to + offset);
    }
}

/* `count` given bytes, less their zero point. Each is first made 128 more than that, which cannot
 * carry into its neighbour. */
ALWAYS_INLINE void move_group(const amx_convert_call *c, const char *from, size_t count, char *to,
                              amx_group_terms *terms) {
    const vi top_bits = vi_set(~0x7f7f7f7f), low_bytes = vi_set(0x00ff00ff);
    const int shift = 128 - c->given_zero;
    vi total = vi_set(0);
    for (size_t at = 0; at < count; at += LINE, to += c->out.step) {
        const size_t n = min_size(LINE, count - at);
        const vi bytes = vi_load_bytes(from + at, n);
        const vi raised = c->type == AMX_S8
                              ? vi_xor(bytes, top_bits)
                              : vi_add(bytes, vi_set((int32_t)(0x01010101U * (unsigned)shift)));
        vi_store_bytes(to, vi_xor(raised, top_bits), n);
        if (c->totals) {
            total = vi_add(total,
                           vi_add(vi_and(raised, low_bytes), vi_and(vi_shr(raised, 8), low_bytes)));
        }
    }
    if (c->totals) {
        total = vi_add(vi_and(total, vi_set(0xffff)), vi_shr(total, 16));
        const int padding = (int)(round_up(count, LINE) - count);
        terms->start = -8 * ((int)vf_sum(vf_from_int(total)) - 128 * (int)count - shift * padding);
    }
}

/* `count` columns from `column` on. */
ALWAYS_INLINE void quantize_group(const amx_convert_call *c, const row_state *row, amx_type type,
                                  bool normed, size_t column, size_t count, char *to,
                                  amx_group_terms *terms) {
    enum { MOST_VECTORS = 8 };
    if (amx_is_byte(type)) {
        move_group(c, row->from + column, count, to, terms);
        return;
    }
    vf values[MOST_VECTORS];
    vf largest = vf_zero(), zero_or_nan = vf_zero();
    for (size_t i = 0; i * LANES < count; i++) {
        const size_t n = lanes_left(i * LANES, count);
        const vf x = value_at(c, row, type, normed, column + i * LANES, n);
        values[i] = n < LANES ? vf_keep(x, 0, n, vf_zero()) : x;
        largest = vf_max(vf_abs(values[i]), largest);
        zero_or_nan = vf_fma(values[i], vf_zero(), zero_or_nan);
    }
    /* An infinity outlasts the search for the largest, where a NaN might not. */
    const float size = vf_largest(vf_if_less(zero_or_nan, vf_set(1.0F), largest, vf_set(INFINITY)));
    terms->scale = size <= FLT_MAX ? size / INT8_MAX : NAN;
    const vf inverse = vf_set(terms->scale >= 0x1p-126F ? INT8_MAX / size : 0.0F);
    vi total = vi_set(0);
    for (size_t i = 0; i * LANES < count; i++) {
        /* The floor turns a NaN into a value in range. */
        const vi whole = vf_to_int(vf_max(vf_mul(values[i], inverse), vf_set(-INT8_MAX)));
        total = c->totals ? vi_add(total, whole) : total;
        vi_store_u8((uint8_t *)to + i / 4 * c->out.step + i % 4 * LANES, vi_and(whole, vi_set(255)),
                    lanes_left(i * LANES, count));
    }
    if (c->totals) {
        terms->start = -8 * (int32_t)vf_sum(vf_from_int(total));
    }
}

ALWAYS_INLINE void quantize_groups(const amx_convert_call *c, const row_state *row, size_t index,
                                   amx_type type, bool normed) {
    const size_t height = c->out.height;
    amx_group_terms *terms =
        c->terms + index / height * divide_up(round_up(c->columns, STEP_BYTES), c->group) * height +
        index % height;
    size_t step = 0, offset = 0;
    for (size_t column = 0; column < c->columns; column += c->group, terms += height) {
        if (amx_is_byte(type)) {
            terms->scale = c->given_scales != NULL ? c->given_scales[index] : 1.0F;
        }
        char *to = row->to + offset + column % STEP_BYTES;
        const size_t count = min_size(c->group, c->columns - column);
        if (count == 128) {
            quantize_group(c, row, type, normed, column, 128, to, terms);
        } else if (count == 32) {
            quantize_group(c, row, type, normed, column, 32, to, terms);
        } else {
            quantize_group(c, row, type, normed, column, count, to, terms);
        }
        for (size_t i = column / STEP_BYTES; i < (column + c->group) / STEP_BYTES; i++) {
            next_step(&c->out, &step, &offset);
        }
    }
}

static void convert_to_groups(const amx_convert_call *call, size_t first, size_t end) {
    const amx_convert_call c = *call;
    const bool normed = c.norm.kind != AMX_NORM_NONE;
    for (size_t index = first; index < end; index++) {
        row_state row = {.from = c.data + index * c.stride, .to = amx_row_at(&c.out, index, 0)};
        if (amx_is_byte(c.type)) {
            quantize_groups(&c, &row, index, AMX_U8, false);
        } else if (c.type == AMX_BF16 && !normed) {
            quantize_groups(&c, &row, index, AMX_BF16, false);
        } else {
            const amx_type type = c.type == AMX_BF16 ? AMX_BF16 : AMX_F32;
            measure_row(&c, &row, type, normed, NULL);
            quantize_groups(&c, &row, index, type, normed);
        }
    }
}

ALWAYS_INLINE void convert_floats(const amx_convert_call *c, row_state *rows, size_t first,
                                  size_t count, amx_type type, bool normed, bool one_pass) {
    bool quantize = amx_is_byte(c->out.type), halves = HAS_TILES && c->out.type == AMX_F16;
    for (size_t r = 0; r < count; r++) {
        rows[r].shift = 0x1.8p23F + (float)amx_quantized_zero(c->out.type);
        if (normed && one_pass && measure_in_one_pass(c, &rows[r], type, &c->scales[first + r])) {
            continue;
        }
        measure_row(c, &rows[r], type, normed, quantize || halves ? &c->scales[first + r] : NULL);
    }
    if (quantize) {
        convert_batch(c, rows, count, type, normed, 1);
    } else if (halves) {
        convert_batch(c, rows, count, type, normed, 2);
    } else if (c->out.type == AMX_BF16) {
        convert_batch(c, rows, count, type, normed, 2);
    } else {
        convert_batch(c, rows, count, type, normed, 4);
    }
}

static void copy_batch(const amx_convert_call *call, const row_state *rows, size_t count) {
    const amx_row_layout out = call->out;
    const size_t bytes = call->columns * amx_type_size(call->type);
    size_t step = 0;
    size_t offset = 0;
    size_t byte = 0;
    for (; byte + LINE <= bytes; byte += LINE) {
        for (size_t r = 0; r < count; r++) {
            vi_store(rows[r].to + offset, vi_load(rows[r].from + byte));
        }
        next_step(&out, &step, &offset);
    }
    for (size_t r = 0; byte < bytes && r < count; r++) {
        const size_t n = bytes - byte;
        vi_store_bytes(rows[r].to + offset, vi_load_bytes(rows[r].from + byte, n), n);
    }
}

void BACKEND(amx_convert_rows)(const amx_convert_call *call, size_t first, size_t end) {
    if (call->group != 0) {
        convert_to_groups(call, first, end);
        return;
    }
    const amx_convert_call c =
        *call; /* a copy, which the stores below cannot be thought to change */
    const bool normed = c.norm.kind != AMX_NORM_NONE;
    const bool one_pass = amx_is_byte(c.out.type) && c.norm.kind == AMX_NORM_RMS && !c.norm.bias &&
                          isfinite(fold(&c, &(row_state){.from = (const char *)c.norm.weight},
                                        AMX_F32, false, FOLD_SUM));
    const size_t batch = c.out.height < BATCH ? c.out.height : BATCH;
    for (; first < end; first += batch) {
        size_t count = min_size(batch, end - first);
        row_state rows[BATCH];
        for (size_t r = 0; r < count; r++) {
            rows[r] = (row_state){.from = c.data + (first + r) * c.stride,
                                  .to = amx_row_at(&c.out, first + r, 0)};
        }
        if (amx_is_byte(c.type) || (c.type == c.out.type && !normed && !c.out.round)) {
            copy_batch(call, rows, count);
        } else if (HAS_TILES && c.type == AMX_BF16 && c.norm.kind == AMX_NORM_RMS && !c.norm.bias) {
            amx_convert_call rms = c; /* with constants for what each vector would test */
            rms.norm.kind = AMX_NORM_RMS;
            rms.norm.bias = NULL;
            convert_floats(&rms, rows, first, count, AMX_BF16, true, one_pass);
        } else if (c.type == AMX_BF16 && normed) {
            convert_floats(&c, rows, first, count, AMX_BF16, true, one_pass);
        } else if (c.type == AMX_BF16) {
            convert_floats(&c, rows, first, count, AMX_BF16, false, false);
        } else {
            convert_floats(&c, rows, first, count, AMX_F32, normed, one_pass);
        }
    }
}

void BACKEND(amx_convert_body)(void *argument, const amx_team *team) {
    const amx_convert_call *call = argument;
    BACKEND(amx_convert_rows)
    (call, part_start(call->rows, team->count, team->index),
     part_start(call->rows, team->count, team->index + 1));
}
