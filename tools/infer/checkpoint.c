#include "tools/infer/checkpoint.h"

#include "llm_tasks/random.h"
#include "llm_tasks/smooth.h"
#include "tools/models/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const matrix_names[LLM_WEIGHT_COUNT] = {
    [LLM_W_Q] = "self_attn.q_proj", [LLM_W_K] = "self_attn.k_proj", [LLM_W_V] = "self_attn.v_proj",
    [LLM_W_O] = "self_attn.o_proj", [LLM_W_GATE] = "mlp.gate_proj", [LLM_W_UP] = "mlp.up_proj",
    [LLM_W_DOWN] = "mlp.down_proj",
};

/* One tensor that the config asks for. */
typedef struct {
    label name;
    size_t rows, columns; /* a vector has no rows */
    float middle, spread; /* of its random values */
    float **to;
} parameter;

enum { MOST_PARAMETERS = 2 * LLM_MAX_GEMMS + 2 };

static parameter embedding_of(const checkpoint *source) {
    return (parameter){.name = label_of("%sembed_tokens.weight", source->prefix),
                       .rows = source->model->vocab,
                       .columns = source->model->hidden,
                       .spread = 1};
}

static size_t list_parameters(const checkpoint *source, size_t layer, llm_floats *floats,
                              parameter *list) {
    const llm_model *model = source->model;
    const bool is_head = layer == model->layers;
    const label stem = label_of(is_head ? "%s" : "%slayers.%zu.", source->prefix, layer);
    size_t count = 0;
    list[count++] =
        (parameter){label_of("%s%s.weight", stem.text, is_head ? "norm" : "input_layernorm"),
                    0,
                    model->hidden,
                    1,
                    0.2F,
                    &floats->input_norm};
    if (!is_head) {
        list[count++] = (parameter){label_of("%spost_attention_layernorm.weight", stem.text),
                                    0,
                                    model->hidden,
                                    1,
                                    0.2F,
                                    &floats->mlp_norm};
    }
    llm_gemm gemms[LLM_MAX_GEMMS];
    for (size_t i = 0, all = llm_layer_gemms(model, layer, gemms); i < all; i++) {
        const llm_weight weight = gemms[i].weight;
        const label module =
            is_head ? label_of("lm_head") : label_of("%s%s", stem.text, matrix_names[weight]);
        label name = label_of("%s.weight", module.text);
        if (is_head && model->tied_embeddings && !folder_find(&source->folder, name.text)) {
            name = embedding_of(source).name;
        }
        list[count++] = (parameter){name,
                                    gemms[i].n,
                                    gemms[i].k,
                                    0,
                                    sqrtf(3 / (float)gemms[i].k),
                                    &floats->weights[weight]};
        if (llm_has_bias(&(llm_problem){.model = model}, weight)) {
            list[count++] = (parameter){
                label_of("%s.bias", module.text), 0, gemms[i].n, 0, 0.1F, &floats->bias[weight]};
        }
    }
    return count;
}

/* What the model has and a network has not; NULL if nothing. */
static const char *missing_feature(const llm_model *model, size_t capacity) {
    const struct {
        bool has;
        const char *what;
    } features[] = {
        {model->ssm.inner || model->mixer.layers || model->lone_mlp_layers || !model->heads,
         "layers without attention"},
        {model->encoder || !model->vocab, "no next token to predict"},
        {model->experts.count > 0, "experts"},
        {model->latent.kv_rank > 0, "latent attention"},
        {!model->gated || model->activation != LLM_SILU, "an MLP that is not gated by SiLU"},
        {model->norm != LLM_RMS_NORM, "LayerNorm"},
        {model->qk_norm, "a norm of queries and keys"},
        {model->attention_gate > 0, "a gate after attention"},
        {model->rope_theta == 0 || (model->rope_dim && model->rope_dim != model->head_dim),
         "values of a head that RoPE does not rotate"},
        {model->rope_scaling.kind == LLM_ROPE_OTHER, "RoPE scaling other than linear or llama3"},
        {model->window_layers && model->window < capacity,
         "a sliding window that this run exceeds"},
        {*model->left_out != '\0', model->left_out},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (features[i].has) {
            return features[i].what;
        }
    }
    return NULL;
}

static label shape_label(const uint64_t *shape, size_t rank) {
    label out = {""};
    for (size_t i = 0; i < rank; i++) {
        out = label_of("%s%s%" PRIu64, out.text, i ? ", " : "", shape[i]);
    }
    return out;
}

static bool check_parameter(const checkpoint *source, const parameter *wanted, bool *used,
                            fault *why) {
    const char *path = source->model->name, *name = wanted->name.text;
    const tensor *found = folder_find(&source->folder, name);
    if (!found) {
        return refuse(why, "%s: its config asks for tensor '%s', which is missing", path, name);
    }
    used[found - source->folder.tensors.items] = true;
    if (found->type == TENSOR_OTHER) {
        return refuse(why, "%s: tensor '%s' is %s; use a checkpoint in BF16, F16 or F32", path,
                      name, found->dtype);
    }
    const uint64_t both[] = {wanted->rows, wanted->columns}, *shape = both + !wanted->rows;
    const size_t rank = wanted->rows ? 2 : 1;
    return (found->rank == rank && memcmp(found->shape, shape, rank * sizeof *shape) == 0) ||
           refuse(why, "%s: tensor '%s' has the shape [%s], but its config gives [%s]", path, name,
                  shape_label(found->shape, found->rank).text, shape_label(shape, rank).text);
}

static bool check_tensors(const checkpoint *source, fault *why) {
    const tensor_list *all = &source->folder.tensors;
    bool *used = must_allocate(all->count, sizeof *used);
    const parameter embedding = embedding_of(source);
    bool ok = check_parameter(source, &embedding, used, why);
    for (size_t layer = 0; ok && layer <= source->model->layers; layer++) {
        llm_floats floats;
        parameter list[MOST_PARAMETERS];
        for (size_t i = 0, count = list_parameters(source, layer, &floats, list); ok && i < count;
             i++) {
            ok = check_parameter(source, &list[i], used, why);
        }
    }
    /* Older checkpoints store RoPE's frequencies, which follow from the config. */
    for (size_t i = 0; ok && i < all->count; i++) {
        ok = used[i] || strstr(all->items[i].name, "rotary_emb.inv_freq") ||
             refuse(why, "%s: its config has no place for tensor '%.120s'", source->model->name,
                    all->items[i].name);
    }
    free(used);
    return ok;
}

/* Other families name their tensors alike, and compute something else with them. */
static bool check_family(const llm_model *model, fault *why) {
    static const char *const families[] = {"llama", "qwen2", "mistral"};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (strcmp(model->type, families[i]) == 0) {
            return true;
        }
    }
    return refuse(why,
                  "%s: infer reads the weights of llama, qwen2 and mistral, and not of '%s'; for "
                  "random ones, name its config.json",
                  model->name, model->type);
}

/* A built-in model has no weights, even beside a folder of its name. */
static bool open_folder(checkpoint *source, fault *why) {
    const char *name = source->model->name;
    text path = {0};
    text_add(&path, "%.*s", (int)(sizes_within(name) - name), name);
    const bool ok = llm_model_is_built_in(llm_model_find(path.data)) ||
                    folder_open(&source->folder, path.data, why);
    text_free(&path);
    return ok;
}

bool checkpoint_open(checkpoint *source, const llm_model *model, size_t capacity, uint64_t seed,
                     fault *why) {
    *source = (checkpoint){.model = model, .seed = seed, .prefix = "model."};
    const char *missing = missing_feature(model, capacity);
    if (missing) {
        return refuse(why, "%s: infer runs decoders like Llama and Qwen2, and this model has %s",
                      model->name, missing);
    }
    if (!open_folder(source, why)) {
        return false;
    }
    if (!source->folder.tensors.count) {
        return true;
    }
    if (folder_find(&source->folder, "embed_tokens.weight")) {
        source->prefix = "";
    }
    source->embedding = folder_find(&source->folder, embedding_of(source).name.text);
    return check_family(model, why) && check_tensors(source, why);
}

void checkpoint_close(checkpoint *source) { folder_close(&source->folder); }

double checkpoint_bytes(const checkpoint *source, const llm_network_desc *desc, size_t tokens) {
    llm_problem step = {.model = source->model,
                        .task = LLM_BLOCK,
                        .format = desc->format,
                        .phase = LLM_DECODE,
                        .tokens = 1,
                        .context = desc->capacity - 1,
                        .batch = 1};
    /* Buffers are rounded up to huge pages. */
    const double layer = (double)llm_count(&step, LLM_TASK).bytes + (12 << 20);
    llm_problem pass = step;
    pass.phase = LLM_PREFILL;
    pass.tokens = tokens;
    pass.context = desc->capacity - tokens;
    const double buffers = (double)llm_native_provider.bytes(&pass, LLM_TASK, &desc->setup);
    /* The matrices being loaded stand as floats, and in their plain form. Each weight is 2 FLOPs.
     */
    const double block_flops = (double)llm_count(&step, LLM_TASK).flops;
    step.task = LLM_LM_HEAD;
    const llm_work head = llm_count(&step, LLM_TASK);
    return (double)(source->model->layers + 2) * layer + buffers + (double)head.bytes +
           3 * fmax(block_flops, (double)head.flops);
}

static uint64_t key_of(const checkpoint *source, const parameter *wanted) {
    uint64_t key = source->seed;
    for (const char *at = wanted->name.text; *at; at++) {
        key = llm_random(key, (unsigned char)*at);
    }
    return key;
}

/* A uniform value that BF16 holds, as those of a real checkpoint are. */
static float random_value(const parameter *wanted, uint64_t key, size_t index) {
    const float unit = (float)(int32_t)llm_random(key, index) * 0x1p-31F;
    return amx_bf16_to_float(amx_bf16_from_float(wanted->middle + wanted->spread * unit));
}

static void embed(const void *context, uint32_t token, amx_bf16 *row) {
    const checkpoint *source = context;
    const size_t hidden = source->model->hidden;
    enum { PIECE = 256 };
    for (size_t first = 0; first < hidden; first += PIECE) {
        const size_t count = hidden - first < PIECE ? hidden - first : PIECE;
        float values[PIECE];
        if (source->embedding) {
            tensor_read(source->embedding, token * hidden + first, count, values);
        }
        for (size_t i = 0; i < count; i++) {
            row[first + i] = amx_bf16_from_float(
                source->embedding ? values[i]
                                  : random_value(&(const parameter){.spread = 1}, source->seed,
                                                 token * hidden + first + i));
        }
    }
}

static bool read_parameter(const checkpoint *source, const parameter *wanted, fault *why) {
    const size_t rows = wanted->rows ? wanted->rows : 1, columns = wanted->columns;
    float *values = *wanted->to = malloc(rows * columns * sizeof *values);
    if (!values) {
        return refuse(why, "out of memory");
    }
    const tensor *stored = folder_find(&source->folder, wanted->name.text);
    const uint64_t key = key_of(source, wanted);
    int faults = 0;
#pragma omp parallel for reduction(| : faults)
    for (size_t row = 0; row < rows; row++) {
        if (stored) {
            tensor_read(stored, row * columns, columns, values + row * columns);
        }
        for (size_t i = row * columns; !stored && i < (row + 1) * columns; i++) {
            values[i] = random_value(wanted, key, i);
        }
        for (size_t i = row * columns; i < (row + 1) * columns; i++) {
            faults |= !isfinite(values[i]);
        }
    }
    return !faults ||
           refuse(why, "tensor '%s' holds a value that is not finite", wanted->name.text);
}

static bool load_layer(const checkpoint *source, size_t layer, smoothing how, llm_network *network,
                       fault *why) {
    llm_floats floats = {0};
    parameter list[MOST_PARAMETERS];
    const size_t count = list_parameters(source, layer, &floats, list);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_parameter(source, &list[i], why);
    }
    ok = ok && (!how.ranges || llm_smooth(source->model, layer, how.ranges, how.alpha, &floats) ||
                refuse(why, "out of memory"));
    ok = ok && (llm_network_add(network, &floats) || refuse(why, "%s", llm_network_fault(network)));
    for (size_t i = 0; i < count; i++) {
        free(*list[i].to);
    }
    return ok;
}

llm_network *checkpoint_load(const checkpoint *source, llm_network_desc desc, smoothing how,
                             fault *why) {
    desc.model = source->model;
    desc.embed = embed;
    desc.context = source;
    llm_network *network = llm_network_create(&desc);
    bool ok = network || refuse(why, "out of memory");
    for (size_t layer = 0; ok && layer <= source->model->layers; layer++) {
        ok = load_layer(source, layer, how, network, why);
    }
    if (!ok) {
        llm_network_destroy(network);
    }
    return ok ? network : NULL;
}
