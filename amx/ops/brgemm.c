#include "ops/brgemm.h"

#include "core/backend.h"
#include "formats/weights.h"
#include "ops/convert.h"

static const amx_team alone = {.count = 1};

static amx_status lay_out(const amx_brgemm *gemm, amx_brgemm_call *call) {
    if (gemm == NULL || gemm->engine == NULL) {
        return amx_refuse("a BRGEMM needs an engine");
    }
    AMX_TRY(CHECK_RESERVED(gemm));
    if (gemm->type != AMX_BF16 && !amx_is_byte(gemm->type)) {
        return amx_refuse("a BRGEMM cannot multiply %s", amx_type_name(gemm->type));
    }
    AMX_TRY(amx_check_extent("A", gemm->m, gemm->k, 0));
    AMX_TRY(amx_check_extent("B", gemm->k, gemm->n, 0));
    amx_type compute = gemm->type == AMX_BF16 ? gemm->engine->backend->float_type : gemm->type;
    call->gemm = gemm;
    call->choice = amx_choose_kernel(gemm->engine, compute, NULL, gemm->m);
    call->steps = divide_up(gemm->k * amx_type_size(compute), STEP_BYTES);
    call->panels = divide_up(gemm->n, PANEL_WIDTH);
    call->a = amx_packed_rows(compute, gemm->m, call->choice.kernel->height, call->steps, false);
    call->b = amx_dense_panels(call->steps);
    call->b_bytes = call->panels * call->b.panel;
    return AMX_OK;
}

static amx_status check_packed(const void *packed) {
    if (packed == NULL || (uintptr_t)packed % 64 != 0) {
        return amx_refuse("a packed operand must be aligned to 64 bytes");
    }
    return AMX_OK;
}

amx_status amx_brgemm_sizes(const amx_brgemm *gemm, size_t *a_bytes, size_t *b_bytes) {
    amx_brgemm_call call;
    AMX_TRY(lay_out(gemm, &call));
    if (a_bytes == NULL || b_bytes == NULL) {
        return amx_refuse("there is nowhere to put the sizes");
    }
    *a_bytes = call.a.chunk;
    *b_bytes = call.b_bytes;
    return AMX_OK;
}

amx_status amx_brgemm_pack_a(const amx_brgemm *gemm, const void *a, size_t stride, void *packed) {
    amx_brgemm_call call;
    AMX_TRY(lay_out(gemm, &call));
    AMX_TRY(amx_check_extent("A", gemm->m, gemm->k, stride));
    AMX_TRY(a != NULL ? check_packed(packed) : amx_refuse("A has no data"));
    memset(packed, 0, call.a.chunk);
    amx_convert_call rows = {.type = gemm->type,
                             .data = a,
                             .stride = or_else(stride, gemm->k) * amx_type_size(gemm->type),
                             .rows = gemm->m,
                             .columns = gemm->k,
                             .out = call.a};
    rows.out.data = packed;
    return amx_parallel(gemm->engine, &alone, false, gemm->engine->backend->convert, &rows);
}

amx_status amx_brgemm_pack_b(const amx_brgemm *gemm, const void *b, size_t stride, void *packed) {
    amx_brgemm_call call;
    AMX_TRY(lay_out(gemm, &call));
    amx_plain_weights given = {.format = gemm->type == AMX_BF16 ? AMX_FORMAT_BF16 : AMX_FORMAT_S8,
                               .n = gemm->n,
                               .k = gemm->k,
                               .values = (void *)b,
                               .stride = stride,
                               .transposed = true};
    amx_plain_weights plain;
    AMX_TRY(amx_check_plain(&given, &plain));
    AMX_TRY(check_packed(packed));
    memset(packed, 0, call.b_bytes);
    for (size_t first = 0; first < gemm->n; first += HALF_WIDTH) {
        amx_channels channels = {&plain, first, min_size(HALF_WIDTH, gemm->n - first)};
        char *panel = (char *)packed + first / PANEL_WIDTH * call.b.panel;
        (call.a.type == AMX_F32 ? amx_dense_pack_widened : amx_dense_pack)(
            &channels, &call.b, panel, first / HALF_WIDTH % 2);
    }
    return AMX_OK;
}

amx_status amx_brgemm_run(const amx_brgemm *gemm, const amx_brgemm_pair *batch, size_t count,
                          void *c, size_t stride, bool accumulate) {
    amx_brgemm_call call = {.batch = batch, .count = count, .c = c, .accumulate = accumulate};
    AMX_TRY(lay_out(gemm, &call));
    AMX_TRY(amx_check_extent("C", gemm->m, gemm->n, stride));
    if (c == NULL || batch == NULL || count == 0) {
        return amx_refuse("a BRGEMM needs a C, and a batch of at least one");
    }
    for (size_t i = 0; i < count; i++) {
        AMX_TRY(check_packed(batch[i].a));
        AMX_TRY(check_packed(batch[i].b));
    }
    call.c_stride = or_else(stride, gemm->n) * 4;
    return amx_parallel(gemm->engine, &alone, false, gemm->engine->backend->brgemm, &call);
}
