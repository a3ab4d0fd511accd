/* Checking and quantising weights in their plain form. */
#include "core/backend.h"
#include "formats/weights.h"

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
    *checked = *plain;
    checked->stride = or_else(plain->stride, round_up(columns, per_byte));
    return check_group(format, checked);
}

/* Integer codes would clip a NaN or an infinity, and hide it. */
static amx_status check_finite(const float *row, size_t channel, const amx_plain_weights *plain) {
    const bool clips = plain->format == AMX_FORMAT_S8 || plain->format == AMX_FORMAT_INT4;
    for (size_t depth = 0; clips && depth < plain->k; depth++) {
        if (!isfinite(row[depth])) {
            return amx_refuse("weight %zu of channel %zu is not finite", depth, channel);
        }
    }
    return AMX_OK;
}

amx_status amx_weights_quantize(const float *source, size_t stride,
                                const amx_plain_weights *plain) {
    amx_plain_weights checked;
    AMX_TRY(amx_check_plain(plain, &checked));
    if (source == NULL) {
        return amx_refuse("there is nothing to quantise");
    }
    AMX_TRY(amx_check_extent("the source", checked.n, checked.k, stride));
    const amx_format_def *format = amx_backend_generic.formats[checked.format];
    for (size_t channel = 0; channel < checked.n; channel++) {
        const float *row = source + channel * or_else(stride, checked.k);
        AMX_TRY(check_finite(row, channel, &checked));
        format->quantize(row, &checked, channel);
    }
    return AMX_OK;
}

amx_format amx_compute_format(const amx_engine *engine, amx_format format) {
    if ((size_t)format < FORMAT_COUNT && engine->backend->formats[format]->integer) {
        return AMX_FORMAT_S8;
    }
    return engine->backend->float_type == AMX_BF16 ? AMX_FORMAT_BF16 : AMX_FORMAT_F32;
}
