/* Layers that mix tokens by other means than the model's attention. */
#include "tools/models/family.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void set_mixer(llm_model *model, const char *name, size_t layers, size_t in, size_t out) {
    if (layers) {
        model->mixer = (llm_mixer){.layers = layers, .in = in, .out = out};
        snprintf(model->mixer.name, sizeof model->mixer.name, "%s", name);
    }
}

static size_t count_layers(const llm_model *model, json_object *kinds, const char *words) {
    size_t count = 0;
    for (size_t i = 0; i < model->layers; i++) {
        count += list_says(kinds, i, words);
    }
    return count;
}

static size_t count_unlisted(const llm_model *model, json_object *indexes) {
    size_t count = 0;
    for (size_t i = 0; i < model->layers; i++) {
        count += !list_has_number(indexes, i);
    }
    return count;
}

static size_t expanded(reader *r, const llm_model *model) {
    return (size_t)(fmin(key_number(r, "expand mamba_expand", 2), 64) * (double)model->hidden);
}

void read_mamba(reader *r, llm_model *model) {
    const char *rank = "time_step_rank mamba_dt_rank";
    const bool automatic = json_object_is_type(key_value(r, rank), json_type_string);
    model->ssm =
        (llm_ssm){.inner = model->heads ? expanded(r, model)
                                        : key_main_size(r, SIZE_INTERMEDIATE, "intermediate_size",
                                                        expanded(r, model)),
                  .state = key_needed(r, "state_size mamba_d_state"),
                  .conv_width = key_needed(r, "conv_kernel mamba_d_conv"),
                  .dt_rank = automatic ? (model->hidden + 15) / 16 : key_needed(r, rank),
                  .bias = key_flag(r, "use_bias mamba_proj_bias", false),
                  .conv_bias = key_flag(r, "use_conv_bias mamba_conv_bias", true)};
}

void read_jamba(reader *r, llm_model *model) {
    read_mamba(r, model);
    const size_t period = key_needed(r, "attn_layer_period");
    const size_t offset = key_size(r, "attn_layer_offset", 0);
    for (size_t i = 0; i < model->layers; i++) {
        model->ssm.layers += i % period != offset;
    }
    model->ssm = model->ssm.layers ? model->ssm : (llm_ssm){0};
}

/* Its first projection gives the gate, x, B, C and each head's step. */
static void set_mamba2(reader *r, llm_model *model, size_t layers, size_t inner) {
    const size_t groups = key_needed(r, "n_groups mamba_n_groups");
    const size_t state = key_needed(r, "state_size mamba_d_state ssm_state_size");
    const size_t heads = key_needed(r, "num_heads mamba_n_heads mamba_num_heads");
    set_mixer(model, "Mamba-2's convolution and scan", layers,
              2 * inner + 2 * groups * state + heads, inner);
}

void read_mamba2(reader *r, llm_model *model) {
    set_mamba2(r, model, model->layers, expanded(r, model));
}

void read_bamba(reader *r, llm_model *model) {
    set_mamba2(r, model, count_unlisted(model, key_list(r, "attn_layer_indices")),
               expanded(r, model));
}

void read_falcon_h1(reader *r, llm_model *model) {
    set_mamba2(r, model, model->layers, key_size(r, "mamba_d_ssm", expanded(r, model)));
    model->mixer.beside_others = true;
}

void read_granite_hybrid(reader *r, llm_model *model) {
    json_object *kinds = key_list(r, "layer_types layers_block_type");
    set_mamba2(r, model, model->layers - count_layers(model, kinds, "attention full_attention"),
               expanded(r, model));
    if (!model->experts.layers) {
        model->intermediate = key_main_size(r, SIZE_INTERMEDIATE, "shared_intermediate_size", 0);
    }
    if (strcmp(key_text(r, "position_embedding_type"), "rope") != 0) {
        model->rope_theta = 0;
    }
}

static size_t count_letters(const char *pattern, char letter) {
    size_t count = 0;
    for (; *pattern; pattern++) {
        count += *pattern == letter;
    }
    return count;
}

/* The list of its layers outranks any count of them. */
void count_nemotron_h(reader *r) {
    const char *pattern = key_text(r, "hybrid_override_pattern");
    json_object *kinds = *pattern ? NULL : key_list(r, "layers_block_type layer_types");
    const size_t layers = kinds ? json_object_array_length(kinds) : strlen(pattern);
    if (!layers || r->sizes->given[SIZE_LAYERS]) {
        key_fail(r,
                 "\"hybrid_override_pattern\" must name the layers, and alone gives their number");
    }
    json_object_object_add(r->defaults, "num_hidden_layers", NULL);
    json_object_object_add(r->file, "num_hidden_layers", json_object_new_uint64(layers));
}

/* Each of its layers has just one of Mamba-2, attention, the MLP and the experts. */
void read_nemotron_h(reader *r, llm_model *model) {
    const char *pattern = key_text(r, "hybrid_override_pattern");
    json_object *kinds = *pattern ? NULL : key_list(r, "layers_block_type layer_types");
    const size_t dense = count_letters(pattern, '-') + count_layers(model, kinds, "mlp");
    const size_t sparse = count_letters(pattern, 'E') + count_layers(model, kinds, "moe");
    set_mamba2(r, model,
               count_letters(pattern, 'M') + count_layers(model, kinds, "mamba linear_attention"),
               key_needed(r, "mamba_num_heads") * key_needed(r, "mamba_head_dim"));
    model->lone_mlp_layers = dense + sparse;
    model->intermediate = dense ? key_main_size(r, SIZE_INTERMEDIATE, "intermediate_size", 0) : 0;
    model->experts.layers = sparse;
    model->experts = sparse ? model->experts : (llm_experts){0};
    model->window = model->window_layers = 0;
    if (sparse && key_size(r, "moe_latent_size", 0)) {
        key_fail(r, "experts that work in a smaller space (\"moe_latent_size\") are not covered");
    }
}

/* Its first projection gives q, k, v, the gate, and two numbers for each head. */
static void set_delta_net(reader *r, llm_model *model, size_t keys, size_t heads,
                          size_t value_dim) {
    json_object *kinds = key_list(r, "layer_types");
    const size_t layers =
        kinds ? count_layers(model, kinds, "linear_attention")
              : model->layers - model->layers / key_needed(r, "full_attention_interval");
    set_mixer(model, "the gated delta rule", layers, 2 * (keys + heads * value_dim + heads),
              heads * value_dim);
}

void read_delta_net(reader *r, llm_model *model) {
    const size_t key_heads = key_needed(r, "linear_num_key_heads");
    set_delta_net(r, model, key_heads * key_needed(r, "linear_key_head_dim"),
                  key_needed(r, "linear_num_value_heads"), key_needed(r, "linear_value_head_dim"));
}

void read_olmo_hybrid(reader *r, llm_model *model) {
    const size_t heads = key_size(r, "linear_num_key_heads", model->heads);
    const size_t size =
        key_size(r, "linear_key_head_dim", heads ? 3 * model->hidden / 4 / heads : 0);
    set_delta_net(r, model, heads * size, key_size(r, "linear_num_value_heads", model->heads),
                  key_size(r, "linear_value_head_dim", 2 * size));
}

void read_lightning(reader *r, llm_model *model) {
    json_object *kinds = key_list(r, "layer_types");
    const size_t width = model->heads * model->head_dim;
    set_mixer(model, "lightning attention",
              kinds ? count_layers(model, kinds, "linear_attention") : model->layers / 2, 4 * width,
              width);
}

void read_lfm2(reader *r, llm_model *model) {
    json_object *kinds = key_list(r, "layer_types"), *full = key_list(r, "full_attn_idxs");
    const size_t layers = kinds  ? count_layers(model, kinds, "conv")
                          : full ? count_unlisted(model, full)
                                 : 0;
    set_mixer(model, "the gated short convolution", layers, 3 * model->hidden, model->hidden);
    if (key_flag(r, "block_auto_adjust_ff_dim", false) && !r->sizes->given[SIZE_INTERMEDIATE]) {
        const size_t step = key_needed(r, "block_multiple_of");
        const size_t third = 2 * model->intermediate / 3;
        const double factor = fmin(key_number(r, "block_ffn_dim_multiplier", 0), 64);
        model->intermediate =
            factor > 0 ? ((size_t)(factor * (double)third) + step - 1) / step * step : third;
    }
}

void read_recurrent_gemma(reader *r, llm_model *model) {
    const size_t width = key_size(r, "lru_width", model->hidden);
    set_mixer(model, "the gated linear recurrence",
              count_layers(model, key_list(r, "block_types"), "recurrent"), 2 * width, width);
    model->intermediate /= r->sizes->given[SIZE_INTERMEDIATE] ? 1 : 2;
}

/* Its few layers with full attention have heads of another size, and so are a second mixer. */
void read_gemma4(reader *r, llm_model *model) {
    if (!key_given(r, "layer_types") && model->layers % 6 && model->window_layers) {
        model->window_layers--; /* the last layer never has the window */
    }
    const size_t size = key_size(r, "global_head_dim", model->head_dim);
    const bool shared = key_flag(r, "attention_k_eq_v", false);
    const size_t kv_heads =
        shared ? key_size(r, "num_global_key_value_heads", model->kv_heads) : 2 * model->kv_heads;
    set_mixer(model, "full attention with heads of a second size",
              model->layers - model->window_layers, (model->heads + kv_heads) * size,
              model->heads * size);
    if (model->experts.layers) {
        model->experts.shared_intermediate = key_needed(r, "intermediate_size");
    }
}
