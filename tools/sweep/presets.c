/* The grids that have names. A flag that the user gives takes the place of the preset's. */
#include "tools/sweep/sweep.h"

static bool has_provider(const char *name) {
    request probe = {0};
    fault why;
    char *const words[] = {"--provider", (char *)name, NULL};
    const bool found = request_parse(&probe, "sweep", FLAG_BIT(FLAG_PROVIDER), words, &why);
    request_free(&probe);
    return found;
}

const char *sweep_study_providers(void) {
    if (has_provider("openvino")) {
        return "native,onednn,openvino";
    }
    say("note: OpenVINO is not installed, so onednn stands in for its op and task; "
        "`tools/run gemm --provider openvino --rehearse` installs it");
    return "native,onednn";
}

static bool study(session *now, grid *all, fault *why) {
    static const stage stages[] = {
        {LLM_KERNEL, false}, {LLM_OP, false}, {LLM_OP, true}, {LLM_TASK, true}};
    request *asked = &now->asked;
    if (!asked->word[FLAG_PROVIDER] && now->run.isa != AMX_ISA_MODEL) {
        request_default(asked, FLAG_PROVIDER, sweep_study_providers());
    }
    const bool rehearsal = asked->word[FLAG_REHEARSE];
    request_default(asked, FLAG_MODEL, rehearsal ? "tiny" : "llama-3.2-1b");
    request_default(asked, FLAG_TASK, "all");
    request_default(asked, FLAG_PHASE, "all");
    if (!asked->word[FLAG_TIME]) {
        now->run.seconds = 0.5;
    }
    if (!chain_jobs(now, all, why)) {
        return false;
    }
    if (!request_gave_any(asked, FLAG_BIT(FLAG_LAYER) | FLAG_BIT(FLAG_CACHE))) {
        all->cases = 0;
        for (job *work = all->jobs; work < all->jobs + all->count; work++) {
            work->stages = stages;
            work->stage_count = COUNT_OF(stages);
            all->cases += work->stage_count * work->rival_count;
        }
    }
    return all->cases <= MOST_CASES || refuse(why, "more than %d cases", MOST_CASES);
}

static bool shape_pattern(session *now, grid *all, const char *layer, job *pattern, fault *why) {
    request_default(&now->asked, FLAG_FORMAT, "bf16,a8w8");
    request_default(&now->asked, FLAG_LAYER, layer);
    return session_compare(now, "default", all, pattern, why) &&
           grid_stages(all, &now->asked, false, pattern, why);
}

/* Adds one shape in each format and on each team, at the request's M or else at `m`. */
static bool add_shape(grid *all, const request *asked, job pattern, const long long *m, long long n,
                      long long k, fault *why) {
    request one = *asked;
    long long rows = m ? *m : 0;
    one.list[FLAG_M] = m ? (numbers){&rows, 1} : asked->list[FLAG_M];
    one.list[FLAG_N] = (numbers){&n, 1};
    one.list[FLAG_K] = (numbers){&k, 1};
    return grid_add_shapes(all, &one, pattern, why);
}

typedef struct {
    const char *name;
    size_t n, k;
} model_shape;

enum { MODEL_SHAPES = 4 };

static model_shape shape_of(const llm_model *model, size_t index) {
    const size_t queries = model->heads * model->head_dim;
    const model_shape shapes[MODEL_SHAPES] = {
        {"qkv", queries + 2 * model->kv_heads * model->head_dim, model->hidden},
        {"output", model->hidden, queries},
        {"gate-up", (model->gated ? 2 : 1) * model->intermediate, model->hidden},
        {"down", model->hidden, model->intermediate},
    };
    return shapes[index];
}

static bool models(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    request_default(asked, FLAG_MODEL, "llama-3.2-1b,llama-3.2-3b,qwen2.5-7b,qwen2.5-14b");
    request_default(asked, FLAG_M, "64-16384*2");
    const numbers *chosen = &asked->list[FLAG_MODEL];
    job pattern = {0};
    bool ok = shape_pattern(now, all, "op", &pattern, why);
    for (size_t i = 0; ok && i < chosen->count * MODEL_SHAPES; i++) {
        const llm_model *model = llm_model_at((size_t)chosen->values[i / MODEL_SHAPES]);
        const model_shape shape = shape_of(model, i % MODEL_SHAPES);
        ok = shape.n && shape.k
                 ? add_shape(all, asked, pattern, NULL, (long long)shape.n, (long long)shape.k, why)
                 : refuse(why, "--preset models: %s has no %s matmul", model->name, shape.name);
    }
    return ok;
}

static void name_shape(const session *now, record *row) {
    const numbers *chosen = &now->asked.list[FLAG_MODEL];
    text names = {0};
    for (size_t i = 0; i < chosen->count * MODEL_SHAPES; i++) {
        const llm_model *model = llm_model_at((size_t)chosen->values[i / MODEL_SHAPES]);
        const model_shape shape = shape_of(model, i % MODEL_SHAPES);
        if ((double)shape.n == record_number(row, "n") &&
            (double)shape.k == record_number(row, "k")) {
            text_item(&names, ", ", "%s %s", model->name, shape.name);
        }
    }
    record_set_text(row, "shape", text_of(&names));
    text_free(&names);
}

static bool square(session *now, grid *all, fault *why) {
    request_default(&now->asked, FLAG_M, "64-8192*2");
    const numbers *sizes = &now->asked.list[FLAG_M];
    job pattern = {0};
    bool ok = shape_pattern(now, all, "kernel", &pattern, why);
    for (size_t i = 0; ok && i < sizes->count; i++) {
        const long long *size = &sizes->values[i];
        ok = add_shape(all, &now->asked, pattern, size, *size, *size, why);
    }
    return ok;
}

#define FLAGS_OF_SHAPES_BUT_M (FLAGS_OF_SHAPES & ~FLAG_BIT(FLAG_M))
#define FLAGS_OF_CHAIN_ALONE (FLAGS_OF_TASKS | FLAG_BIT(FLAG_FULL))

static const struct {
    const char *name;
    bool (*jobs)(session *now, grid *all, fault *why);
    void (*annotate)(const session *now, record *row);
    flag_set excluded;
} presets[] = {
    {"study", study, NULL, FLAGS_OF_SHAPES},
    {"models", models, name_shape,
     (FLAGS_OF_CHAIN_ALONE & ~FLAG_BIT(FLAG_MODEL)) | FLAGS_OF_SHAPES_BUT_M},
    {"square", square, NULL, FLAGS_OF_CHAIN_ALONE | FLAGS_OF_SHAPES_BUT_M},
};

const char *sweep_preset_at(size_t index) {
    return index < COUNT_OF(presets) ? presets[index].name : NULL;
}

bool sweep_jobs(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    const long long chosen = request_value(asked, FLAG_PRESET, -1);
    if (chosen >= 0) {
        return request_excludes(asked, FLAG_PRESET, presets[chosen].excluded, why) &&
               presets[chosen].jobs(now, all, why);
    }
    for (flag size = 0; size < FLAG_COUNT; size++) {
        if ((FLAGS_OF_SHAPES & FLAG_BIT(size)) &&
            !request_excludes(asked, size, FLAGS_OF_CHAIN_ALONE, why)) {
            return false;
        }
    }
    request_default(asked, FLAG_KERNEL, "default");
    return (request_gave_any(asked, FLAGS_OF_SHAPES) ? gemm_jobs : chain_jobs)(now, all, why);
}

void sweep_annotate(const session *now, record *row) {
    const long long chosen = request_value(&now->asked, FLAG_PRESET, -1);
    if (chosen >= 0 && presets[chosen].annotate) {
        presets[chosen].annotate(now, row);
    }
}
