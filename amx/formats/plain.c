/* Checking and quantising weights in their plain form. */
#include "core/backend.h"
#include "formats/weights.h"
#include "isa/small_floats.h"

#include <math.h>

static amx_status check_group(const amx_format_def *format, amx_plain_weights *plain) {
    if (format->groups[0] == 0) {
        return AMX_OK;
    }
    if (plain->scales == NULL) {
        return amx_refuse("%s weights need their scales", format->name);
    }
    plain->group = or_else(plain->group, format->groups[0]);
    for (const size_t *group = format->groups; *group != 0; group++) {
        if (*group == plain->group) {
            return AMX_OK;
        }
    }
    return amx_refuse("%s weights have no groups of %zu", format->name, plain->group);
}

amx_status amx_check_plain(const amx_plain_weights *plain, amx_plain_weights *checked) {
    if (plain == NULL || plain->values == NULL) {
        return amx_refuse("the weights have no values");
    }
    AMX_TRY(CHECK_RESERVED(plain));
    if ((size_t)plain->format >= FORMAT_COUNT) {
        return amx_refuse("there is no weight format %d", (int)plain->format);
    }
    const amx_format_def *format = amx_backend_generic.formats[plain->format];
    size_t rows = plain->transposed ? plain->k : plain->n;
    size_t columns = plain->transposed ? plain->n : plain->k;
    AMX_TRY(amx_check_extent("the weights", rows, columns, plain->stride));
    size_t per_byte = divide_up(8, format->bits);
    if (per_byte > 1 && (plain->transposed || plain->stride % per_byte != 0)) {
        return amx_refuse("%s weights need an even stride, and cannot be transposed", format->name);
    }
    const size_t run = plain->sparsity;
    if (run != 0 && (format->sparse == NULL || run < 4 || run > 16 || run % 2 != 0)) {
        return amx_refuse("%s weights have no sparsity of 2:%zu", format->name, run);
    }
    *checked = *plain;
    checked->stride = or_else(plain->stride, round_up(columns, per_byte));
    return check_group(format, checked);
}

/* Codes would clip a NaN, an infinity or a value out of their range, and hide it. */
static amx_status check_range(const float *row, size_t channel, size_t k, float largest) {
    for (size_t depth = 0; largest != 0 && depth < k; depth++) {
        if (!(fabsf(row[depth]) <= largest)) {
            return amx_refuse("weight %zu of channel %zu is %s", depth, channel,
                              isfinite(row[depth]) ? "too large for its format" : "not finite");
        }
    }
    return AMX_OK;
}

static bool is_zero(const amx_plain_weights *plain, size_t channel, size_t depth) {
    const size_t index = amx_plain_index(plain, channel, depth);
    return plain->format == AMX_FORMAT_S8
               ? ((const int8_t *)plain->values)[index] == 0
               : (((const amx_bf16 *)plain->values)[index] & 0x7fff) == 0;
}

amx_status amx_check_sparse(const amx_plain_weights *plain) {
    const size_t run = plain->sparsity;
    for (size_t channel = 0; run != 0 && channel < plain->n; channel++) {
        for (size_t first = 0; first < plain->k; first += run) {
            size_t kept = 0;
            for (size_t depth = first; depth < min_size(first + run, plain->k); depth++) {
                kept += !is_zero(plain, channel, depth);
            }
            if (kept > run - 2) {
                return amx_refuse("the weights are not 2:%zu sparse: in channel %zu, %zu of those "
                                  "from %zu on are not zero",
                                  run, channel, kept, first);
            }
        }
    }
    return AMX_OK;
}

/* Keeps the L - 2 largest of each L. The largest of all stays, and so the scale stays right. */
static void prune(const float *row, const amx_plain_weights *plain, size_t channel, size_t size) {
    const size_t run = plain->sparsity;
    for (size_t first = 0; run != 0 && first < plain->k; first += run) {
        const size_t count = min_size(run, plain->k - first);
        unsigned dropped = 0;
        for (size_t kept = count; kept > run - 2; kept--) {
            size_t least = (size_t)__builtin_ctz(~dropped);
            for (size_t i = least + 1; i < count; i++) {
                const float size_here = fabsf(row[first + i]),
                            size_there = fabsf(row[first + least]);
                least = !(dropped >> i & 1) && (size_here < size_there || isnan(size_there))
                            ? i
                            : least;
            }
            dropped |= 1U << least;
            memset((char *)plain->values + amx_plain_index(plain, channel, first + least) * size, 0,
                   size);
        }
    }
}

/* As NVIDIA's recipe has it: the largest weight gets the largest code and the largest scale. */
static float tensor_scale_of(const float *source, size_t stride, const amx_plain_weights *plain) {
    float largest = 0;
    for (size_t channel = 0; channel < plain->n; channel++) {
        largest = fmaxf(largest, amx_largest_size(source + channel * stride, plain->k));
    }
    return largest / (6 * E4M3_LARGEST);
}

amx_status amx_weights_quantize(const float *source, size_t stride,
                                const amx_plain_weights *plain) {
    amx_plain_weights checked;
    AMX_TRY(amx_check_plain(plain, &checked));
    if (source == NULL) {
        return amx_refuse("there is nothing to quantise");
    }
    AMX_TRY(amx_check_extent("the source", checked.n, checked.k, stride));
    stride = or_else(stride, checked.k);
    const amx_format_def *format = amx_backend_generic.formats[checked.format];
    for (size_t channel = 0; channel < checked.n; channel++) {
        AMX_TRY(check_range(source + channel * stride, channel, checked.k, format->largest));
    }
    if (checked.format == AMX_FORMAT_NVFP4 && checked.tensor_scale != NULL) {
        *checked.tensor_scale = tensor_scale_of(source, stride, &checked);
    }
    for (size_t channel = 0; channel < checked.n; channel++) {
        format->quantize(source + channel * stride, &checked, channel);
        prune(source + channel * stride, &checked, channel, format->bits / 8);
    }
    return AMX_OK;
}

amx_format_info amx_format_describe(amx_format format) {
    if ((size_t)format >= FORMAT_COUNT) {
        return (amx_format_info){0};
    }
    const amx_format_def *def = amx_backend_generic.formats[format];
    return (amx_format_info){.name = def->name,
                             .bits = def->bits,
                             .scale_bytes = def->scale_bytes,
                             .group = def->groups[0],
                             .byte_input = def->integer || def->byte_groups,
                             .may_be_sparse = def->sparse != NULL};
}

amx_format amx_compute_format(const amx_engine *engine, amx_format format) {
    if (amx_format_describe(format).byte_input) {
        return AMX_FORMAT_S8;
    }
    if (amx_multiplies_f16(engine, format)) {
        return format;
    }
    return engine->backend->float_type == AMX_BF16 ? AMX_FORMAT_BF16 : AMX_FORMAT_F32;
}
