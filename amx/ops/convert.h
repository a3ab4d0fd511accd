/* Reading rows, normalising and quantising them, and writing them in any layout. */
#pragma once

#include "isa/target.h"
#include "ops/row_layout.h"

#include <amx/rows.h>

typedef struct {
    amx_type type; /* of the source: floats, or bytes that are only moved */
    const char *data;
    size_t stride; /* in bytes */
    size_t rows, columns;
    amx_norm norm;
    amx_row_layout out; /* its padding is left as it is */
    float *scales;      /* written when floats become bytes or FP16 */

    /* If `group` is not 0, rows become signed bytes, with terms for each so many columns, laid out
     * as amx_job says. A source of bytes has the given scales, which may be NULL, and zero point.
     */
    size_t group;
    amx_group_terms *terms;
    bool totals; /* else their `start` is left out */
    const float *given_scales;
    int given_zero;
} amx_convert_call;

/* The byte that stands for zero in quantised rows. */
static inline int amx_quantized_zero(amx_type type) { return type == AMX_U7 ? 64 : 128; }

amx_status amx_check_norm(const amx_norm *norm);

/* The rows from `first` up to `end`. */
void BACKEND(amx_convert_rows)(const amx_convert_call *call, size_t first, size_t end);
void BACKEND(amx_convert_body)(void *argument, const amx_team *team);
