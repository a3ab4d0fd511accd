/* The passes around a plug-in's GEMM that the library does only inside its own. They are written
 * for the compiler to vectorise, once for each unit. */
#include "tools/plugin/case.h"

#define INLINE static inline __attribute__((always_inline))
#define FOR_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define FOR_AVX2 __attribute__((target("avx2,fma")))

/* A thread takes pieces of rows, so that a single row is shared too. */
enum { PIECE = 1024, LINE = 64, FEWEST_TO_SHARE = 16384 };

typedef struct {
    size_t row, first, end;
} piece;

INLINE amx_bf16 narrow(float value) {
    union {
        float value;
        uint32_t bits;
    } wide = {value};
    const uint32_t rounded = wide.bits + 0x7fffU + (wide.bits >> 16 & 1);
    return (amx_bf16)(((wide.bits & 0x7fffffffU) > 0x7f800000U ? 0x7fc00000U : rounded) >> 16);
}

/* Sums become BF16, with their scales, zero point and bias. */
INLINE void finish_with(const plugin_step *step, piece at, bool biased) {
    const plugin_product *p = step->product;
    const float *bias = step->weights->bias;
    amx_bf16 *out = (amx_bf16 *)step->out.data + at.row * p->n;
    if (!p->column_sums) {
        const float *sums = (const float *)p->sums + at.row * p->n;
#pragma omp simd
        for (size_t n = at.first; n < at.end; n++) {
            out[n] = narrow(biased ? sums[n] + bias[n] : sums[n]);
        }
        return;
    }
    const uint32_t *sums = (const uint32_t *)p->sums + at.row * p->n;
    const uint32_t *columns = (const uint32_t *)p->column_sums, zero = (uint32_t)step->zero_point;
    const float *scales = step->weights->scales, row_scale = step->scales[at.row];
#pragma omp simd
    for (size_t n = at.first; n < at.end; n++) {
        const float value = (float)(int32_t)(sums[n] - zero * columns[n]) * row_scale * scales[n];
        out[n] = narrow(biased ? value + bias[n] : value);
    }
}

INLINE void work_on(const plugin_step *step, piece at) {
    if (step->product && step->weights->bias) {
        finish_with(step, at, true);
    } else if (step->product) {
        finish_with(step, at, false);
    } else {
        const uint8_t *in = (const uint8_t *)step->in.data + at.row * step->in.columns;
        uint8_t *out = (uint8_t *)step->out.data + at.row * step->in.columns;
        const uint8_t zero = (uint8_t)step->zero_point;
#pragma omp simd
        for (size_t k = at.first; k < at.end; k++) {
            out[k] = (uint8_t)(in[k] - zero);
        }
    }
}

FOR_AVX512 static void work_avx512(const plugin_step *step, piece at) { work_on(step, at); }
FOR_AVX2 static void work_avx2(const plugin_step *step, piece at) { work_on(step, at); }
static void work_generic(const plugin_step *step, piece at) { work_on(step, at); }

/* For a prediction: the loads, arithmetic and stores of the loops above, on AVX-512. */
static void report(const plugin_step *step, piece at) {
    const amx_site site = {__FILE__, __LINE__};
    const size_t in_size = amx_type_size(step->in.type), out_size = amx_type_size(step->out.type);
    const int arithmetic = !step->product ? 1 : step->product->column_sums ? 13 : 8;
    for (size_t column = at.first; column < at.end; column += LINE / in_size) {
        const size_t index = at.row * step->in.columns + column;
        amx_model_report(&(amx_event){.kind = AMX_EVENT_VECTOR_LOAD,
                                      .site = site,
                                      .bytes = LINE,
                                      .address = (char *)step->in.data + index * in_size});
        amx_model_report(&(amx_event){.kind = AMX_EVENT_VECTOR, .site = site, .count = arithmetic});
        amx_model_report(&(amx_event){.kind = AMX_EVENT_VECTOR_STORE,
                                      .site = site,
                                      .bytes = LINE / in_size * out_size,
                                      .address = (char *)step->out.data + index * out_size});
    }
}

typedef struct {
    const plugin_step *step;
    void (*work)(const plugin_step *step, piece at);
} pass;

static void run_share(void *argument, const amx_team *team) {
    const pass *all = argument;
    const size_t columns = all->step->out.columns, across = (columns + PIECE - 1) / PIECE;
    const size_t pieces = all->step->out.rows * across, count = (size_t)team->count;
    const size_t end = pieces * (size_t)(team->index + 1) / count;
    for (size_t i = pieces * (size_t)team->index / count; i < end; i++) {
        const size_t first = i % across * PIECE;
        all->work(all->step,
                  (piece){i / across, first, first + PIECE < columns ? first + PIECE : columns});
    }
}

amx_status plugin_pass(const plugin_case *c, const plugin_step *step) {
    const amx_engine *engine = c->base->engine;
    const uint32_t features = amx_engine_features(engine) & amx_cpu_detect()->features;
    pass all = {step, c->base->dry                    ? report
                      : features & AMX_FEATURE_AVX512 ? work_avx512
                      : features & AMX_FEATURE_AVX2   ? work_avx2
                                                      : work_generic};
    if (c->base->dry || step->out.rows * step->out.columns >= FEWEST_TO_SHARE) {
        return amx_engine_parallel(engine, run_share, &all);
    }
    run_share(&all, &(amx_team){.count = 1});
    return AMX_OK;
}
