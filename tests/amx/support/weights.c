#include "weights.h"
#include "check.h"
#include "guard.h"
#include "matrix.h"
#include "random.h"

#include <math.h>

static bool is_4_bit(amx_format format) { return amx_format_describe(format).bits == 4; }

bool is_int4(amx_format format) {
    return format == AMX_FORMAT_INT4 || format == AMX_FORMAT_INT4_A8;
}

size_t weights_group(const amx_plain_weights *plain) {
    if (is_int4(plain->format)) {
        return plain->group ? plain->group : 128;
    }
    return plain->format == AMX_FORMAT_MXFP4   ? 32
           : plain->format == AMX_FORMAT_NVFP4 ? 16
                                               : plain->k;
}

size_t weights_groups(const amx_plain_weights *plain) {
    return (plain->k + weights_group(plain) - 1) / weights_group(plain);
}

/* The values as they lie in memory; 4-bit codes and E4M3 as bytes, and halves as if BF16. */
static amx_matrix stored_values(const amx_plain_weights *plain) {
    if (is_4_bit(plain->format)) {
        return (amx_matrix){AMX_U8, plain->values, plain->n, (plain->k + 1) / 2, plain->stride / 2};
    }
    const amx_type type = amx_format_describe(plain->format).bits == 16 ? AMX_BF16
                          : plain->format == AMX_FORMAT_F32             ? AMX_F32
                                                                        : AMX_S8;
    return (amx_matrix){type, plain->values, plain->transposed ? plain->k : plain->n,
                        plain->transposed ? plain->n : plain->k, plain->stride};
}

static amx_plain_weights random_layout(amx_format format, size_t n, size_t k) {
    amx_plain_weights plain = {.format = format, .n = n, .k = k};
    plain.transposed = !is_4_bit(format) && one_in(3);
    plain.group = is_int4(format) ? (size_t)PICK(0, 32, 32, 64, 128) : 0;
    return plain;
}

static bool has_channel_scales(const amx_plain_weights *plain) {
    return amx_format_describe(plain->format).bits == 8;
}

static void *value_at(const amx_plain_weights *plain, size_t n, size_t k) {
    const size_t stride = plain->stride ? plain->stride : plain->transposed ? plain->n : plain->k;
    const size_t index = plain->transposed ? k * stride + n : n * stride + k;
    return (char *)plain->values + index * amx_format_describe(plain->format).bits / 8;
}

static void allocate_arrays(amx_plain_weights *plain, bool with_zeros,
                            amx_matrix (*make)(amx_type, size_t, size_t)) {
    const amx_matrix shape = stored_values(plain);
    const amx_matrix values = make(shape.type, shape.rows, shape.columns);
    plain->values = values.data;
    plain->stride = values.stride * (is_4_bit(plain->format) ? 2 : 1);
    const size_t scales = plain->n * weights_groups(plain);
    if (has_channel_scales(plain)) {
        plain->scales = GUARDED(float, scales);
    } else if (plain->format == AMX_FORMAT_MXFP4 || plain->format == AMX_FORMAT_NVFP4) {
        plain->scales = GUARDED(uint8_t, scales);
        plain->tensor_scale = plain->format == AMX_FORMAT_NVFP4 ? GUARDED(float, 1) : NULL;
    } else if (is_int4(plain->format)) {
        plain->scales = GUARDED(amx_bf16, scales);
        plain->zeros = with_zeros ? GUARDED(uint8_t, scales) : NULL;
    }
    describe("weights(format=%d n=%zu k=%zu stride=%zu group=%zu sparsity=%zu%s%s)", plain->format,
             plain->n, plain->k, plain->stride, plain->group, plain->sparsity,
             plain->transposed ? " transposed" : "", plain->zeros ? " zeros" : "");
}

amx_plain_weights weights_new(amx_format format, size_t n, size_t k) {
    amx_plain_weights plain = random_layout(format, n, k);
    allocate_arrays(&plain, one_in(2), matrix_new);
    return plain;
}

/* Any finite code; halves stay below 2, and reach the subnormals. */
static void fill_small_floats(const amx_plain_weights *plain) {
    for (size_t i = 0; i < plain->n * plain->k; i++) {
        void *at = value_at(plain, i / plain->k, i % plain->k);
        if (plain->format == AMX_FORMAT_F16) {
            *(uint16_t *)at = (uint16_t)(random_between(0, 0xffff) & 0xbfff);
        } else if ((*(uint8_t *)at & 0x7f) == 0x7f) {
            *(uint8_t *)at -= 1;
        }
    }
}

/* Zeroes two of each run, and at times more. */
static void thin_out(const amx_plain_weights *plain) {
    const size_t run = plain->sparsity, size = amx_format_describe(plain->format).bits / 8;
    for (size_t n = 0; n < plain->n; n++) {
        for (size_t first = 0; first < plain->k; first += run) {
            const size_t one = random_between(0, run - 1);
            for (size_t i = 0, count = one_in(8) ? run : 2; i < count; i++) {
                const size_t k = first + (one + (i ? random_between(1, run - 1) : 0)) % run;
                if (k < plain->k) {
                    memset(value_at(plain, n, k), 0, size);
                }
            }
        }
    }
}

static amx_plain_weights fill_randomly(amx_plain_weights plain, bool with_zeros) {
    allocate_arrays(&plain, with_zeros, matrix_random);
    if (plain.format == AMX_FORMAT_F16 || plain.format == AMX_FORMAT_FP8) {
        fill_small_floats(&plain);
    } else if (plain.sparsity) {
        thin_out(&plain);
    }
    /* INT4 scales of four bits decode exactly in BF16, which leaves the tightest bounds. */
    const amx_bf16 scale_mask = one_in(3) ? 0xffff : 0xfff0;
    for (size_t i = 0; plain.scales && i < plain.n * weights_groups(&plain); i++) {
        if (has_channel_scales(&plain)) {
            ((float *)plain.scales)[i] = (1.5F + random_float()) / 256;
        } else if (plain.format == AMX_FORMAT_NVFP4) {
            ((uint8_t *)plain.scales)[i] =
                (uint8_t)(random_between(0, 0x40) | (one_in(8) ? 0x80 : 0));
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): this format has one */
            *plain.tensor_scale = 0.07F + random_float() / 100;
        } else if (plain.format == AMX_FORMAT_MXFP4) {
            ((uint8_t *)plain.scales)[i] = (uint8_t)random_between(122, 125);
        } else {
            ((amx_bf16 *)plain.scales)[i] = amx_bf16_from_float(random_float() / 8) & scale_mask;
        }
        if (plain.zeros) {
            plain.zeros[i] = (uint8_t)random_between(0, 15);
        }
    }
    if (plain.tensor_scale && one_in(8)) {
        plain.tensor_scale = NULL;
    }
    if (has_channel_scales(&plain) && one_in(8)) {
        plain.scales = NULL;
    }
    plain.bias = one_in(2) ? random_floats(plain.n, 0, 2) : NULL;
    return plain;
}

size_t random_sparsity(void) { return one_in(3) ? 4 : 2 * random_between(3, 8); }

amx_plain_weights weights_random(amx_format format, size_t n, size_t k) {
    amx_plain_weights plain = random_layout(format, n, k);
    if (amx_format_describe(format).may_be_sparse && one_in(3)) {
        plain.sparsity = random_sparsity();
    }
    return fill_randomly(plain, one_in(2));
}

amx_plain_weights weights_like(const amx_plain_weights *like, size_t n) {
    amx_plain_weights plain = random_layout(like->format, n, like->k);
    plain.group = like->group;
    plain.sparsity = like->sparsity;
    return fill_randomly(plain, like->zeros != NULL);
}

double e2m1_value(unsigned code) {
    const unsigned exponent = code >> 1 & 3, fraction = code & 1;
    const double size = exponent ? (2 + fraction) * (1U << exponent) / 4.0 : fraction / 2.0;
    return code & 8 ? -size : size;
}

double e4m3_value(unsigned code) {
    const int exponent = code >> 3 & 15, fraction = code & 7;
    const double size = exponent ? ldexp(8 + fraction, exponent - 10) : ldexp(fraction, -9);
    return (code & 0x7f) == 0x7f ? NAN : code & 0x80 ? -size : size;
}

double half_value(unsigned code) {
    const int exponent = code >> 10 & 31, fraction = code & 1023;
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return code & 0x8000 ? -size : size;
}

static size_t group_index(const amx_plain_weights *plain, size_t n, size_t k) {
    return n * weights_groups(plain) + k / weights_group(plain);
}

double weight_scale(const amx_plain_weights *plain, size_t n, size_t k) {
    if (!plain->scales) {
        return 1;
    }
    const size_t index = group_index(plain, n, k);
    if (plain->format == AMX_FORMAT_MXFP4) {
        const int exponent = ((const uint8_t *)plain->scales)[index];
        return exponent == 255 ? NAN : ldexp(1, exponent - 127);
    }
    if (plain->format == AMX_FORMAT_NVFP4) {
        return e4m3_value(((const uint8_t *)plain->scales)[index]) *
               (plain->tensor_scale ? *plain->tensor_scale : 1);
    }
    return has_channel_scales(plain) ? ((const float *)plain->scales)[index]
                                     : amx_bf16_to_float(((const amx_bf16 *)plain->scales)[index]);
}

double weight_value(const amx_plain_weights *plain, size_t n, size_t k) {
    const amx_matrix values = stored_values(plain);
    const double scale = weight_scale(plain, n, k);
    if (plain->format == AMX_FORMAT_F16) {
        return half_value(*(const uint16_t *)value_at(plain, n, k));
    }
    if (plain->format == AMX_FORMAT_FP8) {
        return scale * e4m3_value(*(const uint8_t *)value_at(plain, n, k));
    }
    if (!is_4_bit(plain->format)) {
        return scale * (plain->transposed ? matrix_get(&values, k, n) : matrix_get(&values, n, k));
    }
    const unsigned code = (unsigned)matrix_get(&values, n, k / 2) >> (k % 2 * 4) & 15;
    if (!is_int4(plain->format)) {
        return scale * e2m1_value(code);
    }
    return scale * ((int)code - (plain->zeros ? plain->zeros[group_index(plain, n, k)] : 8));
}

reference weights_values(const amx_plain_weights *plain) {
    const reference values = reference_new(plain->n, plain->k);
    for (size_t n = 0; n < plain->n; n++) {
        for (size_t k = 0; k < plain->k; k++) {
            reference_at(&values, n, k)->value = weight_value(plain, n, k);
        }
    }
    return values;
}

amx_weights *pack(const amx_engine *engine, const amx_plain_weights *plain) {
    amx_weights *weights = NULL;
    require_ok(amx_weights_pack(engine, plain, &weights));
    return weights;
}

bool takes_f32_weights(const amx_engine *engine) {
    return amx_compute_format(engine, AMX_FORMAT_BF16) == AMX_FORMAT_F32;
}

amx_format random_format(const amx_engine *engine) {
    if (takes_f32_weights(engine) && one_in(8)) {
        return AMX_FORMAT_F32;
    }
    return (amx_format)PICK(AMX_FORMAT_BF16, AMX_FORMAT_S8, AMX_FORMAT_INT4, AMX_FORMAT_MXFP4,
                            AMX_FORMAT_F16, AMX_FORMAT_FP8, AMX_FORMAT_NVFP4, AMX_FORMAT_INT8,
                            AMX_FORMAT_INT4_A8);
}
