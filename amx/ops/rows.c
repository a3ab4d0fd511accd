/* The entry points of the unfused passes. */
#include "ops/rows.h"

#include "core/backend.h"
#include "formats/weights.h"
#include "ops/convert.h"

static amx_status check_any_matrix(const char *name, const amx_matrix *matrix, bool bytes_too,
                                   amx_matrix *checked) {
    if (matrix == NULL || matrix->data == NULL) {
        return amx_refuse("%s has no data", name);
    }
    bool quantized = matrix->type == AMX_U8 || matrix->type == AMX_U7;
    if (!amx_is_float(matrix->type) && !(bytes_too && quantized)) {
        return amx_refuse("%s cannot be %s", name, amx_type_name(matrix->type));
    }
    AMX_TRY(amx_check_extent(name, matrix->rows, matrix->columns, matrix->stride));
    *checked = *matrix;
    checked->stride = or_else(matrix->stride, matrix->columns);
    return AMX_OK;
}

amx_status amx_check_matrix(const char *name, const amx_matrix *matrix, amx_matrix *checked) {
    return check_any_matrix(name, matrix, false, checked);
}

static amx_status check_shape(const char *name, const amx_matrix *matrix, size_t rows,
                              size_t columns) {
    if (matrix->rows != rows || matrix->columns != columns) {
        return amx_refuse("%s is %zu by %zu, and not %zu by %zu", name, matrix->rows,
                          matrix->columns, rows, columns);
    }
    return AMX_OK;
}

amx_status amx_check_like(const char *name, const amx_matrix *matrix, const amx_matrix *like,
                          amx_matrix *checked) {
    AMX_TRY(amx_check_matrix(name, matrix, checked));
    return check_shape(name, checked, like->rows, like->columns);
}

amx_status amx_check_norm(const amx_norm *norm) {
    AMX_TRY(CHECK_RESERVED(norm));
    if ((unsigned)norm->kind > AMX_NORM_LAYER) {
        return amx_refuse("there is no norm %d", (int)norm->kind);
    }
    if (norm->kind != AMX_NORM_NONE && (norm->weight == NULL || !(norm->epsilon >= 0))) {
        return amx_refuse("a norm needs its weights, and an epsilon that is not negative");
    }
    return AMX_OK;
}

amx_status amx_check_activation(amx_activation activation) {
    if ((unsigned)activation > AMX_ACTIVATION_RELU_SQUARED) {
        return amx_refuse("there is no activation %d", (int)activation);
    }
    return AMX_OK;
}

amx_type amx_quantized_type(const amx_engine *engine) {
    uint32_t vnni =
        engine->features & AMX_FEATURE_AVX512 ? AMX_FEATURE_AVX512_VNNI : AMX_FEATURE_AVX_VNNI;
    return engine->features & vnni ? AMX_U8 : AMX_U7;
}

static amx_status check_engine(const amx_engine *engine) {
    return engine != NULL ? AMX_OK : amx_refuse("there is no engine");
}

static amx_status run(const amx_engine *engine, amx_body *body, amx_rows_call *call,
                      const amx_team *team) {
    return amx_parallel(engine, team, amx_worth_threads(call->out.rows, call->out.columns), body,
                        call);
}

amx_status amx_rows_convert(const amx_engine *engine, const amx_matrix *in, const amx_norm *norm,
                            const amx_matrix *out, float *scales, const amx_team *team) {
    amx_matrix from;
    amx_matrix to;
    AMX_TRY(check_engine(engine));
    AMX_TRY(amx_check_matrix("the input", in, &from));
    AMX_TRY(check_any_matrix("the output", out, true, &to));
    AMX_TRY(check_shape("the output", &to, from.rows, from.columns));
    if (amx_is_byte(to.type) && scales == NULL) {
        return amx_refuse("quantised rows need somewhere to put their scales");
    }
    amx_convert_call call = {.type = from.type,
                             .data = from.data,
                             .stride = from.stride * amx_type_size(from.type),
                             .rows = from.rows,
                             .columns = from.columns,
                             .norm = norm != NULL ? *norm : (amx_norm){0},
                             .out = amx_plain_rows(to.type, to.data, to.stride),
                             .scales = scales};
    AMX_TRY(amx_check_norm(&call.norm));
    return amx_parallel(engine, team, amx_worth_threads(from.rows, from.columns),
                        engine->backend->convert, &call);
}

amx_status amx_rows_rope(const amx_engine *engine, const amx_matrix *in, const amx_rope *rope,
                         const amx_matrix *out, const amx_team *team) {
    amx_rows_call call = {0};
    AMX_TRY(check_engine(engine));
    AMX_TRY(amx_check_matrix("the input", in, &call.in));
    AMX_TRY(amx_check_like("the output", out, in, &call.out));
    if (rope == NULL || rope->cos == NULL || rope->sin == NULL) {
        return amx_refuse("RoPE needs its tables");
    }
    AMX_TRY(CHECK_RESERVED(rope));
    if (rope->head_dim == 0 || rope->head_dim % 2 != 0 || in->columns % rope->head_dim != 0) {
        return amx_refuse("%zu columns are not whole heads of an even size, %zu", in->columns,
                          rope->head_dim);
    }
    call.rope = *rope;
    call.rope.tokens = or_else(rope->tokens, in->rows);
    return run(engine, engine->backend->rope, &call, team);
}

amx_status amx_rows_combine(const amx_engine *engine, const amx_matrix *in,
                            amx_activation activation, const amx_matrix *multiply,
                            const amx_matrix *add, const amx_matrix *out, const amx_team *team) {
    amx_rows_call call = {.activation = activation};
    AMX_TRY(check_engine(engine));
    AMX_TRY(amx_check_activation(activation));
    AMX_TRY(amx_check_matrix("the input", in, &call.in));
    AMX_TRY(amx_check_like("the output", out, in, &call.out));
    if (multiply != NULL) {
        AMX_TRY(amx_check_like("the factor", multiply, in, &call.multiply));
    }
    if (add != NULL) {
        AMX_TRY(amx_check_like("the addend", add, in, &call.add));
    }
    return run(engine, engine->backend->combine, &call, team);
}

amx_status amx_rows_dequantize(const amx_engine *engine, const amx_plain_weights *plain,
                               const amx_matrix *out, const amx_team *team) {
    amx_rows_call call = {0};
    AMX_TRY(check_engine(engine));
    AMX_TRY(amx_check_plain(plain, &call.plain));
    if (plain->transposed) {
        return amx_refuse("transposed weights cannot be expanded");
    }
    AMX_TRY(amx_check_matrix("the output", out, &call.out));
    AMX_TRY(check_shape("the output", out, plain->n, plain->k));
    call.format = engine->backend->formats[plain->format];
    return run(engine, engine->backend->dequantize, &call, team);
}
