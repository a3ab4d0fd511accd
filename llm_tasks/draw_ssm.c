/* The operands of Mamba's convolution and scan. Steps are about 0.3, and states last from one to
 * twenty tokens, so that the state's share of the output is no smaller than that of D. */
#include "llm_tasks/draw.h"
#include "llm_tasks/random.h"

#include <math.h>

/* Uniform about zero. */
static float *draw_signed(builder *b, uint64_t key, size_t count, float rms) {
    const float width = 2 * UNIFORM_RANGE * rms;
    return count ? draw_floats(b, key, count, width, -width) : NULL;
}

static amx_conv draw_conv(builder *b, uint64_t key, bool backward, size_t resumed) {
    const llm_ssm *ssm = &b->data.problem.model->ssm;
    const size_t width = ssm->conv_width;
    amx_conv conv = {.width = width,
                     .tokens = b->data.problem.tokens,
                     .backward = backward,
                     .activation = AMX_ACTIVATION_SILU};
    conv.weights = draw_signed(b, key, width * ssm->inner, 1.25F / sqrtf((float)width));
    conv.bias = draw_signed(b, llm_random(key, 1), ssm->conv_bias ? ssm->inner : 0, BIAS_RMS);
    conv.history_before = draw_signed(b, llm_random(key, 2), resumed * (width - 1) * ssm->inner, 1);
    return conv;
}

static amx_scan_operands draw_scan(builder *b, uint64_t key, size_t resumed) {
    const llm_ssm *ssm = &b->data.problem.model->ssm;
    const size_t states = ssm->state * ssm->inner;
    float *a = draw_floats(b, key, states, -4 / (float)ssm->state, 0);
    for (size_t i = 0; a && i < states; i++) {
        const size_t state = i / ssm->inner;
        a[i] *= (float)(state + 1);
    }
    amx_scan_operands scan = {.a = a};
    scan.d = draw_floats(b, llm_random(key, 1), ssm->inner, 0.75F, 0);
    scan.delta_bias = draw_floats(b, llm_random(key, 2), ssm->inner, -1.5F, 0);
    scan.state_before = draw_signed(b, llm_random(key, 3), resumed * states, 0.3F);
    return scan;
}

void draw_mixer(builder *b) {
    const llm_problem *problem = &b->data.problem;
    const size_t resumed = problem->context && !problem->model->encoder ? problem->batch : 0;
    const uint64_t key = draw_stream(b, STREAM_MIXER);
    for (size_t way = 0; way < llm_ssm_directions(&problem->model->ssm); way++) {
        if (llm_includes(problem, LLM_SSM_CONV)) {
            b->data.mixer.conv[way] = draw_conv(b, llm_random(key, way), way == 1, resumed);
        }
        if (llm_includes(problem, LLM_SSM_SCAN)) {
            b->data.mixer.scan[way] = draw_scan(b, llm_random(key, 2 + way), resumed);
        }
    }
}
