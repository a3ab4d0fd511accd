/* Runs a batch-reduce GEMM. The sums pass through a buffer on the stack, so C needs no padding. */
#include "ops/brgemm.h"

#include "isa/vec.h"
#include "ops/tile_session.h"

enum { BUFFER_ROWS = 96 }; /* whole strips of every kernel */

/* Old sums are added here, and not loaded into the tiles, which would wait for their copy. */
static void write_sums(const amx_brgemm_call *call, const char *sums, size_t panel, size_t row,
                       size_t rows) {
    size_t columns = min_size(PANEL_WIDTH, call->gemm->n - panel * PANEL_WIDTH);
    char *to = call->c + row * call->c_stride + panel * SUM_ROW_BYTES;
    for (; rows > 0; rows--, sums += SUM_ROW_BYTES, to += call->c_stride) {
        for (size_t column = 0; column < columns; column += LANES) {
            size_t bytes = 4 * lanes_left(column, columns);
            vi sum = vi_load(sums + 4 * column);
            if (call->accumulate) {
                vi old = vi_load_bytes(to + 4 * column, bytes);
                sum = amx_is_byte(call->a.type)
                          ? vi_add(sum, old)
                          : vf_bits(vf_add(vf_from_bits(sum), vf_from_bits(old)));
            }
            vi_store_bytes(to + 4 * column, sum, bytes);
        }
    }
}

static void note_batch(const amx_brgemm_call *call) {
    size_t row_bytes = call->gemm->k * amx_type_size(call->a.type);
    for (size_t i = 0; i < call->count; i++) {
        amx_row_layout a = call->a;
        a.data = (char *)call->batch[i].a;
        note_rows(&a, call->gemm->m, row_bytes);
        note_panels(call->batch[i].b, call->b_bytes, &call->b, row_bytes);
    }
}

void BACKEND(amx_brgemm_body)(void *argument, const amx_team *team) {
    (void)team;
    const amx_brgemm_call *call = argument;
    const amx_microkernel *kernel = call->choice.kernel;
    _Alignas(64) char sums[2][BUFFER_ROWS * SUM_ROW_BYTES];
    const size_t width = amx_kernel_width(kernel);
    amx_job job = {.batch = call->batch,
                   .count = call->count,

                   .steps = call->steps,
                   .b = &call->b,
                   .sums = sums[0],
                   .sums_panel = sizeof sums[0]};
    amx_job_rows(&job, &call->a);
    tiles_begin(kernel);
    if (kernel->tiles) {
        note_batch(call);
        note_buffer(sums, sizeof sums);
    }
    for (size_t row = 0; row < call->gemm->m; row += BUFFER_ROWS) {
        job.rows = min_size(BUFFER_ROWS, call->gemm->m - row);
        job.a_offset = row / kernel->height * call->a.strip;
        for (size_t panel = 0; panel < call->panels; panel += width) {
            job.panels = min_size(width, call->panels - panel);
            job.b_offset = panel * call->b.panel;
            kernel->run(&job);
            for (size_t i = 0; i < job.panels; i++) {
                write_sums(call, sums[i], panel + i, row, job.rows);
            }
        }
    }
    tiles_end(kernel);
}
