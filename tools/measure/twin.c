#include "tools/measure/twin.h"

#include "llm_tasks/reference.h"
#include "tools/report/text.h"

#include <math.h>
#include <stdlib.h>

static llm_output read_output(const llm_provider *provider, void *prepared, size_t index,
                              const llm_expected *shape) {
    const size_t columns = shape->sampled.columns;
    const llm_output output = {must_allocate(shape->rows * columns, sizeof(float)), shape->rows,
                               columns};
    provider->read(prepared, index, &output);
    return output;
}

static double value_at(const llm_output *output, bool integer, size_t at) {
    return integer ? (double)((const int32_t *)output->data)[at]
                   : (double)((const float *)output->data)[at];
}

static double difference_of(const llm_output *real, const llm_output *model, bool integer) {
    const size_t count = real->rows * real->columns;
    double most = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        const double wanted = value_at(model, integer, i);
        const double gap = fabs(value_at(real, integer, i) - wanted);
        if (!isfinite(gap)) {
            return INFINITY;
        }
        most = fmax(most, gap);
        squares += wanted * wanted;
    }
    return squares > 0 ? most / sqrt(squares / (double)count) : most;
}

bool twin_difference(const llm_provider *provider, void *prepared, const llm_data *data,
                     llm_layer layer, llm_setup setup, const llm_reference *reference,
                     llm_case_info *info, double *difference) {
    void *twin;
    setup.isa = AMX_ISA_MODEL;
    if (provider->prepare(data, layer, &setup, info, &twin) != LLM_OK) {
        return false;
    }
    if (layer != LLM_KERNEL) {
        provider->refresh(twin);
    }
    const bool ran = provider->run(twin, info) == LLM_OK;
    *difference = 0;
    for (size_t i = 0; ran && i < reference->count; i++) {
        const llm_expected *shape = &reference->outputs[i];
        const llm_output real = read_output(provider, prepared, i, shape);
        const llm_output model = read_output(provider, twin, i, shape);
        *difference = fmax(*difference, difference_of(&real, &model, shape->integer));
        free(real.data);
        free(model.data);
    }
    provider->destroy(twin);
    return ran;
}
