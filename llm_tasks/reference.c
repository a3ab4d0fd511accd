/* Chooses the rows to check, and follows them through a task or its GEMMs. */
#include "llm_tasks/reference.h"

#include "llm_tasks/random.h"

#include <stdlib.h>

enum { STRIP = 16, FEWEST_SAMPLES = 4, CHECKSUMS = 8 };

/* Multiply-adds that a reference spends freely, and the most that it spends to reach each strip. */
static const double FREE_PRODUCTS = 6e7, MOST_PRODUCTS = 2.2e9;

typedef struct {
    size_t count;
    size_t *rows;
} sample;

double llm_checksum_sign(size_t row) { return llm_random(0, row) & 1 ? 1 : -1; }

/* The first and last rows, and one from each of a run of equal strips. With `every_strip`, those
 * are one tile high if the budget allows, so that no whole tile is missed. */
static sample choose_rows(llm_arena *arena, size_t rows, double row_products, bool every_strip) {
    double wanted = FREE_PRODUCTS / row_products, affordable = MOST_PRODUCTS / row_products;
    size_t height = 1, most = LLM_MAX_CHECKED_ROWS - CHECKSUMS - 2;
    for (;; height *= 2) {
        size_t strips = (rows + height - 1) / height;
        double allowed = every_strip && height >= STRIP ? affordable : wanted;
        if (strips <= FEWEST_SAMPLES || (strips <= most && (double)strips <= allowed)) {
            break;
        }
    }
    sample chosen = {.rows = llm_arena_take(arena, LLM_MAX_CHECKED_ROWS * sizeof(size_t))};
    for (size_t first = 0; chosen.rows && first < rows; first += height) {
        size_t size = first + height < rows ? height : rows - first;
        size_t row = first + llm_random(rows, first) % size;
        if (first == 0 && row != 0) {
            chosen.rows[chosen.count++] = 0;
        }
        chosen.rows[chosen.count++] = row;
        if (first + size == rows && row != rows - 1) {
            chosen.rows[chosen.count++] = rows - 1;
        }
    }
    return chosen;
}

/* Adds `sign` times one row of activations to `sum`, and returns that row's mean square. */
static double add_activations(const llm_activations *activations, size_t row, size_t k, bool bare,
                              double sign, double *sum) {
    bool bytes = activations->type != AMX_BF16;
    double scale = bytes && !bare ? activations->scales[row] : 1;
    int zero = bare ? 0 : activations->zero_point;
    double squares = 0;
    for (size_t i = 0; i < k; i++) {
        double value = bytes
                           ? scale * (((const uint8_t *)activations->data)[row * k + i] - zero)
                           : amx_bf16_to_float(((const amx_bf16 *)activations->data)[row * k + i]);
        sum[i] += sign * value;
        squares += value * value;
    }
    return squares / (double)k;
}

/* A GEMM is linear, so a signed sum of its input's rows gives that sum of its output's. */
static llm_expected expect_gemm(llm_arena *arena, const llm_data *data, const llm_gemm *gemm,
                                llm_layer layer) {
    const llm_activations *activations = &data->activations[gemm->weight];
    const amx_plain_weights *weights = &data->weights[gemm->weight];
    bool bare = layer == LLM_KERNEL;
    size_t m = gemm->m, n = gemm->n, k = gemm->k;
    llm_expected expected = {.name = gemm->name,
                             .rows = m,
                             .integer = bare && activations->type != AMX_BF16,
                             .rounded = !bare,
                             .span = (m + CHECKSUMS - 1) / CHECKSUMS,
                             .activations = activations,
                             .weights = weights};
    sample chosen = choose_rows(arena, m, (double)n * (double)k, false);
    size_t checksums = chosen.count < m ? (m + expected.span - 1) / expected.span : 0;
    exact_matrix x = exact_create(arena, chosen.count + checksums, k, NULL);
    if (arena->failed) {
        return expected;
    }

    double squares[LLM_MAX_CHECKED_ROWS] = {0}, biases[LLM_MAX_CHECKED_ROWS] = {0};
    for (size_t i = 0; i < chosen.count + (checksums ? m : 0); i++) {
        bool summed = i >= chosen.count;
        size_t row = summed ? i - chosen.count : chosen.rows[i];
        size_t into = summed ? chosen.count + row / expected.span : i;
        double sign = summed ? llm_checksum_sign(row) : 1;
        squares[into] += add_activations(activations, row, k, bare, sign, x.value + into * k);
        biases[into] += sign;
    }
    exact_matrix y =
        exact_matmul(arena, &x, weights, (exact_sums){expected.integer, !bare, squares});
    if (arena->failed) {
        return expected;
    }
    for (size_t i = 0; !bare && weights->bias && i < y.rows * n; i++) {
        y.value[i] += biases[i / n] * weights->bias[i % n];
    }
    size_t split = chosen.count * n;
    expected.sampled = (exact_matrix){chosen.count, n, chosen.rows, y.value, y.variance};
    expected.checksums = (exact_matrix){checksums, n, NULL, y.value + split, y.variance + split};
    return expected;
}

typedef struct {
    llm_arena *arena;
    const llm_data *data;
} walk;

/* What happens to a matmul's input: its norm, if `norm` is set, and its quantising. */
static exact_matrix enter(const walk *w, exact_matrix x, const amx_norm *norm) {
    if (norm) {
        exact_norm(&x, norm);
    }
    if (w->data->problem.format->compute == AMX_U8) {
        const size_t group = w->data->problem.format->group;
        exact_allow_quantizing(&x, group ? AMX_S8 : w->data->quantized, group);
    }
    return x;
}

static exact_matrix project(const walk *w, const exact_matrix *x, llm_weight which) {
    const amx_plain_weights *weights = &w->data->weights[which];
    exact_matrix y = exact_matmul(w->arena, x, weights, (exact_sums){0});
    exact_allow_bf16(&y);
    exact_add_bias(&y, weights->bias);
    if ((which == LLM_W_Q || which == LLM_W_K) && w->data->rope.cos) {
        exact_rope(&y, &w->data->rope);
    }
    return y;
}

static exact_matrix project_from(const walk *w, exact_matrix x, const amx_norm *norm,
                                 llm_weight which) {
    x = enter(w, x, norm);
    return project(w, &x, which);
}

static exact_matrix plus(exact_matrix x, exact_matrix residual) {
    exact_add(&x, &residual);
    return x;
}

static exact_matrix follow_mlp(const walk *w, exact_matrix x) {
    exact_matrix normed = enter(w, exact_copy(w->arena, &x), &w->data->mlp_norm);
    const bool gated = w->data->problem.model->gated;
    exact_matrix hidden = project(w, &normed, gated ? LLM_W_GATE : LLM_W_UP);
    exact_activate(&hidden, w->data->activation);
    if (gated) {
        exact_matrix up = project(w, &normed, LLM_W_UP);
        exact_multiply(&hidden, &up);
    }
    return plus(project_from(w, hidden, NULL, LLM_W_DOWN), x);
}

static exact_matrix follow_block(const walk *w, exact_matrix x) {
    const llm_data *data = w->data;
    const amx_norm *norm = &data->input_norm;
    /* The sampled queries meet the keys and values of every token. */
    exact_matrix all = exact_load(w->arena, data->input, llm_rows(&data->problem), x.columns, NULL);
    all = enter(w, all, norm);
    exact_matrix keys = project(w, &all, LLM_W_K), values = project(w, &all, LLM_W_V);
    exact_matrix queries = project_from(w, exact_copy(w->arena, &x), norm, LLM_W_Q);
    exact_matrix merged = exact_attention(w->arena, data, &queries, &keys, &values, true);
    return follow_mlp(w, plus(project_from(w, merged, NULL, LLM_W_O), x));
}

static exact_matrix follow_selections(const walk *w, const exact_matrix *x) {
    const llm_ssm *ssm = &w->data->problem.model->ssm;
    const size_t ways = llm_ssm_directions(ssm), each = llm_selection_columns(ssm);
    exact_matrix all = exact_create(w->arena, x->rows, ways * each, NULL);
    for (size_t way = 0; way < ways; way++) {
        const exact_matrix u = exact_convolve(w->arena, x, &w->data->mixer.conv[way]);
        exact_place(&all, way * each, &u);
        const exact_matrix low = project_from(w, u, NULL, llm_ssm_x_weight(way));
        const exact_matrix delta = project_from(w, exact_columns(w->arena, &low, 0, ssm->dt_rank),
                                                NULL, llm_ssm_dt_weight(way));
        const exact_matrix b_and_c = exact_columns(w->arena, &low, ssm->dt_rank, 2 * ssm->state);
        exact_place(&all, way * each + ssm->inner, &delta);
        exact_place(&all, way * each + 2 * ssm->inner, &b_and_c);
    }
    return all;
}

/* The convolution and the scan need every row; those of `x` are kept at the end. */
static exact_matrix follow_mixer(const walk *w, exact_matrix x) {
    const llm_data *data = w->data;
    const llm_task task = data->problem.task;
    const size_t inner = data->problem.model->ssm.inner;
    exact_matrix all = exact_load(w->arena, data->input, llm_rows(&data->problem), x.columns, NULL);
    if (task == LLM_SSM_CONV) {
        all = follow_selections(w, &all);
        return exact_rows(w->arena, &all, x.rows, x.origins);
    }
    all = task == LLM_BLOCK ? project_from(w, all, &data->input_norm, LLM_W_SSM_IN) : all;
    exact_matrix gate = exact_rows(w->arena, &all, x.rows, x.origins);
    gate = exact_columns(w->arena, &gate, gate.columns - inner, inner);
    exact_activate(&gate, AMX_ACTIVATION_SILU);
    if (task == LLM_BLOCK) {
        all = exact_columns(w->arena, &all, 0, inner);
        all = follow_selections(w, &all);
    }
    all = exact_scan(w->arena, data, &all);
    exact_matrix y = exact_rows(w->arena, &all, x.rows, x.origins);
    exact_multiply(&y, &gate);
    return task == LLM_BLOCK ? plus(project_from(w, y, NULL, LLM_W_SSM_OUT), x) : y;
}

static exact_matrix follow_task(const walk *w, exact_matrix x, llm_layer layer) {
    const llm_data *data = w->data;
    switch (data->problem.task) {
    case LLM_PROJ_Q:
        return project_from(w, x, &data->input_norm, LLM_W_Q);
    case LLM_PROJ_K:
        return project_from(w, x, NULL, LLM_W_K);
    case LLM_PROJ_V:
        return project_from(w, x, NULL, LLM_W_V);
    case LLM_SDPA:
        return exact_attention(w->arena, data, &x, NULL, NULL, layer == LLM_TASK);
    case LLM_SSM_IN:
        return project_from(w, x, &data->input_norm, LLM_W_SSM_IN);
    case LLM_SSM_CONV:
    case LLM_SSM_SCAN:
        return follow_mixer(w, x);
    case LLM_SSM_OUT:
    case LLM_PROJ_O:
        return plus(
            project_from(w, x, NULL, data->problem.task == LLM_PROJ_O ? LLM_W_O : LLM_W_SSM_OUT),
            exact_load(w->arena, data->residual, x.rows, data->problem.model->hidden, x.origins));
    case LLM_MLP:
        return follow_mlp(w, x);
    case LLM_BLOCK:
        return llm_is_ssm(&data->problem) ? follow_mixer(w, x) : follow_block(w, x);
    default:
        return project_from(w, x, &data->final_norm, LLM_W_HEAD);
    }
}

static llm_expected expect_task(llm_arena *arena, const llm_data *data, llm_layer layer) {
    const llm_problem *problem = &data->problem;
    size_t rows = llm_rows(problem);
    double row_products = (double)llm_count(problem, layer).flops / 2 / (double)rows;
    sample chosen = choose_rows(arena, rows, row_products, true);
    exact_matrix x =
        exact_load(arena, data->input, chosen.count, llm_input_columns(problem), chosen.rows);
    return (llm_expected){.name = llm_task_name(problem->task),
                          .rows = rows,
                          .sampled = follow_task(&(walk){arena, data}, x, layer)};
}

llm_reference *llm_reference_create(const llm_data *data, llm_layer layer) {
    llm_reference *reference = calloc(1, sizeof *reference);
    if (!reference) {
        return NULL;
    }
    llm_task task = data->problem.task;
    if (task == LLM_SDPA || task == LLM_SSM_SCAN || task == LLM_BLOCK ||
        (layer == LLM_TASK && task != LLM_GEMM)) {
        reference->count = 1;
        reference->outputs[0] = expect_task(&reference->arena, data, layer);
    } else {
        llm_gemm gemms[LLM_MAX_GEMMS];
        reference->count = llm_gemms(&data->problem, gemms);
        for (size_t i = 0; i < reference->count; i++) {
            reference->outputs[i] = expect_gemm(&reference->arena, data, &gemms[i], layer);
        }
    }
    if (reference->arena.failed) {
        llm_reference_destroy(reference);
        return NULL;
    }
    return reference;
}

void llm_reference_destroy(llm_reference *reference) {
    if (reference) {
        llm_arena_release(&reference->arena);
        free(reference);
    }
}
