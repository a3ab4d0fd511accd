#include "llm_tasks/ssm.h"

bool llm_is_ssm(const llm_problem *problem) {
    return llm_includes(problem, LLM_SSM_IN) || problem->task == LLM_SSM_CONV ||
           problem->task == LLM_SSM_SCAN || problem->task == LLM_SSM_OUT;
}

static bool resumes(const llm_problem *problem) {
    return problem->context > 0 && !problem->model->encoder;
}

/* The floats of one direction's operands. */
typedef struct {
    size_t weights, bias, history;
    size_t a, channels, state;
} mixer_sizes;

static mixer_sizes sizes_of(const llm_problem *problem) {
    const llm_ssm *ssm = &problem->model->ssm;
    const size_t carried = problem->model->encoder ? 0 : problem->batch;
    const size_t conv = llm_includes(problem, LLM_SSM_CONV) ? ssm->inner : 0;
    const size_t scan = llm_includes(problem, LLM_SSM_SCAN) ? ssm->inner : 0;
    return (mixer_sizes){.weights = conv * ssm->conv_width,
                         .bias = ssm->conv_bias ? conv : 0,
                         .history = conv * (ssm->conv_width - 1) * carried,
                         .a = scan * ssm->state,
                         .channels = scan,
                         .state = scan * ssm->state * carried};
}

static size_t floats_of(const llm_problem *problem) {
    const mixer_sizes n = sizes_of(problem);
    return llm_ssm_directions(&problem->model->ssm) *
           (n.weights + n.bias + n.a + 2 * n.channels +
            (resumes(problem) ? 2 : 1) * (n.history + n.state));
}

void llm_count_ssm(const llm_problem *problem, llm_layer layer, llm_work *work) {
    const llm_ssm *ssm = &problem->model->ssm;
    llm_problem scan = *problem;
    scan.task = LLM_SSM_SCAN;
    if (layer == LLM_TASK) {
        work->bytes += floats_of(problem) * sizeof(float);
    }
    if (!llm_includes(problem, LLM_SSM_SCAN)) {
        return;
    }
    const uint64_t rows = llm_rows(&scan);
    work->flops += LLM_SCAN_FLOPS * rows * llm_ssm_directions(ssm) * ssm->inner * ssm->state;
    if (layer != LLM_TASK) {
        work->bytes += floats_of(&scan) * sizeof(float) +
                       rows * (llm_input_columns(&scan) + ssm->inner) * sizeof(amx_bf16);
    }
}

amx_matrix llm_columns_of(amx_matrix matrix, size_t first, size_t count) {
    char *data = matrix.data ? (char *)matrix.data + first * amx_type_size(matrix.type) : NULL;
    return (amx_matrix){matrix.type, data, matrix.rows, count,
                        matrix.stride ? matrix.stride : matrix.columns};
}

void llm_ssm_select(llm_ssm_operands *mixer, const llm_ssm *ssm, amx_matrix rows) {
    for (size_t way = 0; way < llm_ssm_directions(ssm); way++) {
        const size_t first = way * llm_selection_columns(ssm);
        amx_scan_operands *scan = &mixer->scan[way];
        scan->u = llm_columns_of(rows, first, ssm->inner);
        scan->delta = llm_columns_of(rows, first + ssm->inner, ssm->inner);
        scan->b = llm_columns_of(rows, first + 2 * ssm->inner, ssm->state);
        scan->c = llm_columns_of(rows, first + 2 * ssm->inner + ssm->state, ssm->state);
    }
}

void llm_ssm_read(const llm_ssm_operands *mixer, const llm_ssm *ssm, float *rows) {
    for (size_t row = 0; row < mixer->scan[0].u.rows; row++) {
        for (size_t i = 0; i < 4 * llm_ssm_directions(ssm); i++) {
            const amx_scan_operands *scan = &mixer->scan[i / 4];
            const amx_matrix part =
                (const amx_matrix[]){scan->u, scan->delta, scan->b, scan->c}[i % 4];
            const size_t first = row * (part.stride ? part.stride : part.columns);
            for (size_t at = first; at < first + part.columns; at++) {
                *rows++ = part.type == AMX_F32
                              ? ((const float *)part.data)[at]
                              : amx_bf16_to_float(((const amx_bf16 *)part.data)[at]);
            }
        }
    }
}

enum { LINE_FLOATS = 16, MIXER_ARRAYS = 2 * 9 };

size_t llm_ssm_copy_bytes(const llm_problem *problem) {
    return (floats_of(problem) + (size_t)MIXER_ARRAYS * LINE_FLOATS) * sizeof(float);
}

/* The next `count` floats, from the start of a line. */
static float *take(float **next, size_t count) {
    float *taken = *next;
    *next += (count + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
    return count ? taken : NULL;
}

static void relocate(const float **array, float **next, size_t count, bool fill) {
    float *copy = take(next, *array ? count : 0);
    *array = copy && fill ? memcpy(copy, *array, count * sizeof *copy) : copy;
}

llm_ssm_operands llm_ssm_copy(const llm_problem *problem, const llm_ssm_operands *from,
                              void *memory, bool fill) {
    const mixer_sizes n = sizes_of(problem);
    llm_ssm_operands copy = *from;
    float *next = memory;
    for (size_t way = 0; memory && way < llm_ssm_directions(&problem->model->ssm); way++) {
        amx_conv *conv = &copy.conv[way];
        amx_scan_operands *scan = &copy.scan[way];
        relocate(&conv->weights, &next, n.weights, fill);
        relocate(&conv->bias, &next, n.bias, fill);
        relocate(&conv->history_before, &next, n.history, fill);
        conv->history_after = take(&next, n.history);
        relocate(&scan->a, &next, n.a, fill);
        relocate(&scan->d, &next, n.channels, fill);
        relocate(&scan->delta_bias, &next, n.channels, fill);
        relocate(&scan->state_before, &next, n.state, fill);
        scan->state_after = take(&next, n.state);
    }
    return copy;
}

amx_scan_desc llm_scan_desc(const llm_problem *problem, amx_scan_variant variant) {
    const llm_ssm *ssm = &problem->model->ssm;
    return (amx_scan_desc){.batch = problem->batch,
                           .tokens = problem->tokens,
                           .channels = ssm->inner,
                           .state = ssm->state,
                           .bidirectional = ssm->bidirectional,
                           .variant = variant};
}

uint64_t llm_scan_tensor_bytes(const llm_problem *problem, amx_scan_variant variant) {
    if (!llm_includes(problem, LLM_SSM_SCAN)) {
        return 0;
    }
    const llm_ssm *ssm = &problem->model->ssm;
    const uint64_t tensors = variant == AMX_SCAN_NAIVE ? 2 : variant == AMX_SCAN_TWO_STAGE;
    return tensors * llm_rows(problem) * ssm->inner * ssm->state * sizeof(float);
}

uint64_t llm_ssm_bytes(const llm_problem *problem, amx_scan_variant variant, int threads) {
    if (!llm_is_ssm(problem)) {
        return 0;
    }
    const llm_ssm *ssm = &problem->model->ssm;
    const uint64_t columns = 2 * llm_selection_columns(ssm) + 4 * ssm->inner + 64 * (size_t)threads;
    const uint64_t states = problem->batch * (ssm->inner + 16) * 2 * (ssm->state + 16);
    const uint64_t tensors = llm_scan_tensor_bytes(problem, variant);
    return llm_ssm_copy_bytes(problem) +
           (2 * llm_rows(problem) * columns + states) * sizeof(float) + tensors +
           tensors / ssm->inner * 16;
}
