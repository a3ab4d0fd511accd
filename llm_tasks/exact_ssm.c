/* The reference's convolution and scan, which need every row. */
#include "llm_tasks/exact.h"

#include <math.h>

exact_matrix exact_columns(llm_arena *arena, const exact_matrix *x, size_t first, size_t count) {
    exact_matrix part = exact_create(arena, x->rows, count, x->origins);
    for (size_t r = 0; r < part.rows; r++) {
        const size_t from = r * x->columns + first, bytes = count * sizeof(double);
        memcpy(part.value + r * count, x->value + from, bytes);
        memcpy(part.variance + r * count, x->variance + from, bytes);
    }
    return part;
}

void exact_place(exact_matrix *x, size_t first, const exact_matrix *part) {
    for (size_t r = 0; x->rows && r < part->rows; r++) {
        const size_t to = r * x->columns + first, bytes = part->columns * sizeof(double);
        memcpy(x->value + to, part->value + r * part->columns, bytes);
        memcpy(x->variance + to, part->variance + r * part->columns, bytes);
    }
}

exact_matrix exact_rows(llm_arena *arena, const exact_matrix *x, size_t count, const size_t *rows) {
    exact_matrix some = exact_create(arena, count, x->columns, rows);
    for (size_t r = 0; r < some.rows; r++) {
        const size_t from = rows[r] * x->columns, bytes = x->columns * sizeof(double);
        memcpy(some.value + r * x->columns, x->value + from, bytes);
        memcpy(some.variance + r * x->columns, x->variance + from, bytes);
    }
    return some;
}

exact_matrix exact_convolve(llm_arena *arena, const exact_matrix *x, const amx_conv *conv) {
    const size_t columns = x->columns, kept = conv->width - 1;
    exact_matrix y = exact_create(arena, x->rows, columns, NULL);
    for (size_t r = 0; r < y.rows; r++) {
        const size_t sequence = r / conv->tokens, token = r % conv->tokens;
        const size_t earlier = conv->backward ? conv->tokens - 1 - token : token;
        for (size_t back = 0; back <= kept; back++) {
            const size_t row = conv->backward ? r + back : r - back;
            for (size_t c = 0; c < columns; c++) {
                const double weight = conv->weights[(kept - back) * columns + c];
                if (back <= earlier) {
                    y.value[r * columns + c] += weight * x->value[row * columns + c];
                    y.variance[r * columns + c] += weight * weight * x->variance[row * columns + c];
                } else if (conv->history_before) {
                    const size_t past = (sequence + 1) * kept - (back - earlier);
                    y.value[r * columns + c] += weight * conv->history_before[past * columns + c];
                }
            }
        }
    }
    exact_allow_bf16(&y);
    exact_add_bias(&y, conv->bias);
    exact_activate(&y, conv->activation);
    return y;
}

static double square(double x) { return x * x; }

/* Errors in different states are taken to be independent, and doubled for those that are not. The
 * token's own u reaches y through every state at once, which is followed exactly. */
static void scan_channel(const llm_data *data, const exact_matrix *x, size_t way, size_t sequence,
                         size_t i, exact_matrix *y) {
    const llm_ssm *ssm = &data->problem.model->ssm;
    const amx_scan_operands *given = &data->mixer.scan[way];
    const size_t tokens = data->problem.tokens, inner = ssm->inner, states = ssm->state;
    double h[AMX_MAX_SCAN_STATE] = {0}, h_variance[AMX_MAX_SCAN_STATE] = {0};
    for (size_t n = 0; given->state_before && n < states; n++) {
        h[n] = given->state_before[(sequence * states + n) * inner + i];
    }
    for (size_t t = 0; t < tokens; t++) {
        const size_t row = sequence * tokens + (way ? tokens - 1 - t : t);
        const size_t start = row * x->columns + way * llm_selection_columns(ssm);
        const double *value = x->value + start, *variance = x->variance + start;
        const double u = value[i], raw = value[inner + i] + given->delta_bias[i];
        const double step = fmax(raw, 0) + log1p(exp(-fabs(raw)));
        const double step_variance = variance[inner + i] / square(1 + exp(-raw));
        double sum = given->d[i] * u, by_u = given->d[i], spread = 0;
        for (size_t n = 0; n < states; n++) {
            const size_t at_b = 2 * inner + n, at_c = at_b + states;
            const double a = given->a[n * inner + i], decay = exp(step * a);
            const double b = value[at_b], c = value[at_c], kept = decay * h[n];
            h_variance[n] = square(decay) * h_variance[n] + square(step * u) * variance[at_b] +
                            square(a * kept + b * u) * step_variance +
                            (square(kept) + square(step * b * u)) * 0x1p-38;
            h[n] = kept + step * b * u;
            sum += c * h[n];
            by_u += c * step * b;
            spread += square(c) * h_variance[n] + square(h[n]) * variance[at_c];
            h_variance[n] += square(step * b) * variance[i];
        }
        y->value[row * inner + i] += sum;
        y->variance[row * inner + i] +=
            2 * spread + square(by_u) * variance[i] + exact_bf16_variance(sum);
    }
}

exact_matrix exact_scan(llm_arena *arena, const llm_data *data, const exact_matrix *selections) {
    const llm_ssm *ssm = &data->problem.model->ssm;
    exact_matrix y = exact_create(arena, selections->rows, ssm->inner, NULL);
    const size_t channels = y.rows ? data->problem.batch * ssm->inner : 0;
#pragma omp parallel for
    for (size_t at = 0; at < channels; at++) {
        for (size_t way = 0; way < llm_ssm_directions(ssm); way++) {
            scan_channel(data, selections, way, at / ssm->inner, at % ssm->inner, &y);
        }
    }
    return y;
}
