/* The least time that each roof allows a task. */
#include "tools/explain/explain.h"

#include <math.h>

/* Even perfect blocking for an L1 of S elements brings it one for every sqrt(S) operations. */
static double l2_traffic(const bench *on, const outcome *task) {
    const double int8 = (double)task->count.int8_flops, bf16 = (double)task->count.flops - int8;
    const double blocked = int8 / sqrt(on->l1_bytes) + 2 * bf16 / sqrt(on->l1_bytes / 2);
    return fmax(blocked, (double)task->count.bytes);
}

roof_kind explain_roofs(bench *on, const trial *whole, const loss losses[CAUSES],
                        task_roof roofs_out[ROOFS]) {
    const outcome *task = &whole->result;
    const int threads = task->work->threads;
    const double peak = outcome_score(task).peak, l2 = on->l2_bandwidth(on, threads);
    const double bytes = (double)task->count.bytes, memory = task->roofs.bandwidth;
    const bool cached = !task->at.cold && bytes <= on->l3_bytes + threads * on->l2_bytes;
    const double vector = fmax(losses[CAUSE_DEQUANT].seconds.median, 0) +
                          fmax(losses[CAUSE_POST_OPS].seconds.median, 0) +
                          fmax(losses[CAUSE_VECTOR].seconds.median, 0) +
                          whole->steps[LLM_STEP_SCAN];
    roofs_out[ROOF_MATRIX] = (task_roof){"matrix", (double)task->count.flops / peak, peak};
    roofs_out[ROOF_VECTOR] = (task_roof){"vector", vector, NAN};
    roofs_out[ROOF_L2] = (task_roof){"L2", l2_traffic(on, task) / l2, l2};
    roofs_out[ROOF_MEMORY] = (task_roof){"memory", cached ? 0 : bytes / memory, memory};
    roof_kind highest = 0;
    for (roof_kind kind = 1; kind < ROOFS; kind++) {
        highest = roofs_out[kind].seconds > roofs_out[highest].seconds ? kind : highest;
    }
    return highest;
}
