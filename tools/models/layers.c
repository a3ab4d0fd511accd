/* Reads a model by the keys that many families share. */
#include "tools/models/family.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define ALL_BIASES "use_bias enable_bias bias add_bias_linear"

void leave_out(llm_model *model, const char *step) {
    const size_t used = strlen(model->left_out);
    snprintf(model->left_out + used, sizeof model->left_out - used, "%s%s", used ? ", " : "", step);
}

static void read_latent(reader *r, llm_model *model) {
    llm_latent *latent = &model->latent;
    latent->kv_rank = key_needed(r, "kv_lora_rank");
    latent->q_rank = key_size(r, "q_lora_rank", 0);
    latent->rope_dim = key_size(r, "qk_rope_head_dim", 0);
    latent->value_dim = key_size(r, "v_head_dim", model->hidden / model->heads);
    model->head_dim = r->sizes->given[SIZE_HEAD_DIM]
                          ? r->sizes->value[SIZE_HEAD_DIM]
                          : key_needed(r, "qk_nope_head_dim") + latent->rope_dim;
    model->kv_heads = model->heads;
    if (model->head_dim <= latent->rope_dim || !latent->value_dim) {
        key_fail(r, "\"v_head_dim\" and the part of a head that is not rotated must be above 0");
    }
}

static void read_heads(reader *r, llm_model *model) {
    model->heads = key_main_size(r, SIZE_HEADS,
                                 "n_head n_heads num_heads attention_heads num_attention_heads", 0);
    if (key_known(r, "kv_lora_rank") && key_flag(r, "use_mla", true)) {
        read_latent(r, model);
        return;
    }
    const bool one = key_flag(r, "multi_query", false) &&
                     !key_flag(r, "new_decoder_architecture", false) &&
                     !r->sizes->given[SIZE_KV_HEADS];
    const bool grouped = key_flag(r, "multi_query_attention new_decoder_architecture", true);
    const char *keys =
        "num_key_value_heads num_kv_heads n_head_kv kv_n_heads multi_query_group_num";
    model->kv_heads = one ? 1 : key_main_size(r, SIZE_KV_HEADS, grouped ? keys : "", model->heads);
    model->head_dim =
        key_main_size(r, SIZE_HEAD_DIM, "head_dim kv_channels", model->hidden / model->heads);
}

static void read_rope_scaling(reader *r, llm_rope_scaling *scaling) {
    const char *type = key_text(r, "rope_type type");
    const double factor = key_number(r, "factor", 1);
    if (!*type || strcmp(type, "default") == 0 || strcmp(type, "mrope") == 0) {
        return;
    }
    *scaling = (llm_rope_scaling){LLM_ROPE_OTHER, factor, key_number(r, "low_freq_factor", 0),
                                  key_number(r, "high_freq_factor", 0),
                                  key_size(r, "original_max_position_embeddings", 0)};
    if (factor > 0 && strcmp(type, "linear") == 0) {
        scaling->kind = LLM_ROPE_LINEAR;
    } else if (factor > 0 && strcmp(type, "llama3") == 0 &&
               scaling->high_frequency_factor > scaling->low_frequency_factor) {
        scaling->kind = LLM_ROPE_LLAMA3;
    }
}

static void read_positions(reader *r, llm_model *model) {
    const double positions =
        key_number(r, "max_position_embeddings n_positions max_seq_len seq_length", 0);
    model->max_positions = (size_t)positions;
    if (key_flag(r, "alibi", false)) {
        leave_out(model, "ALiBi");
        return;
    }
    /* Where kinds of layer have their own RoPE, that of full attention is taken. */
    key_unfold(r, "rope_scaling");
    key_unfold(r, "rope_parameters");
    key_unfold(r, "full_attention");
    model->rope_theta = key_number(r, "rope_embedding_base rope_theta rotary_emb_base", 0);
    read_rope_scaling(r, &model->rope_scaling);
    const double share = fmin(key_number(r, "partial_rotary_factor rotary_pct rope_pct", 1), 1);
    const size_t rotated =
        model->latent.kv_rank
            ? model->latent.rope_dim
            : key_size(r, "rotary_dim", (size_t)(share * (double)model->head_dim));
    model->rope_dim = rotated < model->head_dim ? rotated : 0;
    model->rope_theta = rotated ? model->rope_theta : 0;
}

static bool has_window(reader *r, size_t layer) {
    json_object *kinds = key_list(r, "layer_types attention_layers");
    if (kinds) {
        return list_says(kinds, layer, "sliding_attention local");
    }
    const char *pattern = "sliding_window_pattern global_attn_every_n_layers";
    if (json_object_is_type(key_value(r, pattern), json_type_string)) {
        const char *letters = key_text(r, pattern);
        return *letters && letters[layer % strlen(letters)] == 'L';
    }
    const size_t period = key_size(r, pattern, 0);
    if (period) {
        return (layer + !key_flag(r, "full_attention_first", false)) % period != 0;
    }
    return layer >= key_size(r, "max_window_layers", 0);
}

static void read_window(reader *r, llm_model *model) {
    const size_t window = key_size(r, "sliding_window window_size local_attention", 0);
    for (size_t i = 0; window && key_flag(r, "use_sliding_window", true) && i < model->layers;
         i++) {
        model->window_layers += has_window(r, i);
    }
    /* An encoder's window reaches half its width each way. */
    model->window = !model->window_layers ? 0 : model->encoder ? window / 2 + 1 : window;
}

static void read_attention(reader *r, unsigned traits, llm_model *model) {
    read_heads(r, model);
    read_positions(r, model);
    read_window(r, model);
    const bool bias = key_flag(r, "attention_bias", false) || key_flag(r, ALL_BIASES, false);
    model->qkv_bias =
        bias || (traits & QKV_BIAS) || key_flag(r, "qkv_bias use_qkv_bias add_qkv_bias", false);
    model->o_bias = (traits & O_BIAS) || key_flag(r, "attention_out_bias", false) ||
                    (bias && !(traits & NO_O_BIAS));
    model->qk_norm = (traits & QK_NORM) || key_flag(r, "use_qk_norm qk_layernorm", false);
    model->attention_gate = traits & ATTENTION_GATE ? model->heads * model->head_dim : 0;
    if (model->qk_norm) {
        leave_out(model, "the norms of queries and keys");
    }
    if (key_number(r, "attn_logit_softcapping", 0) > 0) {
        leave_out(model, "the cap on scores");
    }
}

static llm_activation read_activation(reader *r) {
    static const struct {
        const char *name;
        llm_activation activation;
    } known[] = {{"", LLM_SILU},
                 {"silu", LLM_SILU},
                 {"swish", LLM_SILU},
                 {"swiglu", LLM_SILU},
                 {"gelu", LLM_GELU},
                 {"gelu_python", LLM_GELU},
                 {"gelu_new", LLM_GELU_TANH},
                 {"gelu_fast", LLM_GELU_TANH},
                 {"gelu_pytorch_tanh", LLM_GELU_TANH},
                 {"relu", LLM_RELU},
                 {"relu2", LLM_RELU_SQUARED}};
    const char *name =
        key_text(r, "activation_function hidden_activation activation mlp_hidden_act hidden_act");
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcasecmp(name, known[i].name) == 0) {
            return known[i].activation;
        }
    }
    return LLM_OTHER_ACTIVATION;
}

static size_t period_of(reader *r, const char *keys) {
    const size_t period = key_size(r, keys, 1);
    return period ? period : 1;
}

static bool has_experts(reader *r, size_t layer) {
    json_object *kinds = key_list(r, "mlp_layer_types"), *listed = key_list(r, "moe_layers");
    if (kinds || listed) {
        return list_says(kinds, layer, "sparse") || list_has_number(listed, layer);
    }
    const double last = json_object_get_double(key_value(r, "moe_layer_end_index"));
    const char *step = "decoder_sparse_step interleave_moe_layer_step moe_layer_interval";
    return layer >=
               key_size(r, "first_k_dense_replace num_dense_layers moe_layer_start_index", 0) &&
           (last <= 0 || (double)layer <= last) && (layer + 1) % period_of(r, step) == 0 &&
           layer % period_of(r, "expert_layer_period moe_layer_freq") ==
               key_size(r, "expert_layer_offset", 0) &&
           !list_has_number(key_list(r, "mlp_only_layers"), layer);
}

#define DENSE_KEYS                                                                                 \
    "n_inner ffn_dim ffn_hidden_size hidden_dim inner_hidden_size block_ff_dim "                   \
    "ff_intermediate_size intermediate_size"

static void read_experts(reader *r, llm_model *model) {
    llm_experts *experts = &model->experts;
    const char *keys = "num_experts num_local_experts n_routed_experts moe_num_experts";
    const size_t count =
        r->sizes->given[SIZE_EXPERTS] ? r->sizes->value[SIZE_EXPERTS] : key_size(r, keys, 0);
    for (size_t i = 0; count > 1 && key_flag(r, "enable_moe_block", true) && i < model->layers;
         i++) {
        experts->layers += has_experts(r, i);
    }
    if (!experts->layers) {
        return;
    }
    experts->count = count;
    experts->active = key_main_size(
        r, SIZE_ACTIVE_EXPERTS,
        "moe_k moe_topk moe_top_k top_k_experts num_experts_per_token num_experts_per_tok", 0);
    const bool apart = key_known(r, "moe_intermediate_size") &&
                       (key_value(r, "moe_intermediate_size") || !key_known(r, DENSE_KEYS));
    experts->intermediate =
        key_main_size(r, SIZE_EXPERT_INTERMEDIATE, apart ? "moe_intermediate_size" : DENSE_KEYS, 0);
    const size_t shared = key_size(
        r, "n_shared_experts num_shared_experts num_shared_expert moe_num_shared_experts", 0);
    experts->shared_intermediate = key_size(r,
                                            "shared_expert_intermediate_size "
                                            "shared_intermediate_size "
                                            "moe_shared_expert_intermediate_size",
                                            shared * experts->intermediate);
}

static void read_mlp(reader *r, unsigned traits, llm_model *model) {
    model->gated = !(traits & UNGATED);
    model->activation = read_activation(r);
    model->mlp_bias =
        (traits & MLP_BIAS) || key_flag(r, "mlp_bias", false) || key_flag(r, ALL_BIASES, false);
    read_experts(r, model);
    if (model->experts.layers < model->layers) {
        /* A type whose default is null takes a multiple of the hidden size. */
        const double ratio = fmin(key_number(r, "expansion_ratio mlp_ratio", 0), 64);
        const char *own = "intermediate_size_mlp";
        model->intermediate =
            key_main_size(r, SIZE_INTERMEDIATE, key_known(r, own) ? own : DENSE_KEYS,
                          (size_t)(ratio * (double)model->hidden));
    }
}

/* The patches, and the tokens that stand for the whole image. */
static size_t image_tokens(reader *r) {
    const size_t side = key_needed(r, "image_size") / key_needed(r, "patch_size");
    return side * side + key_size(r, "class_tokens", 1);
}

void read_model(reader *r, const family *kind, llm_model *model) {
    if (kind->before) {
        kind->before(r);
    }
    model->hidden = key_main_size(r, SIZE_HIDDEN, "n_embd d_model dim hidden_size n_embed", 0);
    model->layers =
        key_main_size(r, SIZE_LAYERS, "n_layers num_layers num_hidden_layers n_layer", 0);
    if (model->layers > MOST_LAYERS) {
        key_fail(r, "it has more than %d layers", MOST_LAYERS);
        return;
    }
    if (key_known(r, "patch_size")) {
        model->usual_tokens = image_tokens(r);
    } else {
        model->vocab = key_main_size(r, SIZE_VOCAB, "padded_vocab_size vocab_size", 0);
    }
    json_object *both_ways = key_value(r, "use_bidirectional_attention");
    model->encoder =
        (kind->traits & ENCODER) ||
        (json_object_is_type(both_ways, json_type_boolean) && json_object_get_boolean(both_ways));
    model->tied_embeddings = key_flag(r, "tie_word_embeddings", false);
    model->head_bias = (kind->traits & HEAD_BIAS) || key_flag(r, "lm_head_bias", false);
    model->norm = kind->traits & LAYER_NORM ? LLM_LAYER_NORM : LLM_RMS_NORM;
    model->norm_epsilon = key_number(
        r, "rms_norm_eps layer_norm_eps layer_norm_epsilon layernorm_epsilon norm_eps norm_epsilon",
        1e-5);
    if (!(kind->traits & NO_ATTENTION)) {
        read_attention(r, kind->traits, model);
        read_mlp(r, kind->traits, model);
    }
    if (kind->traits & MORE_NORMS) {
        leave_out(model, "two more norms");
    }
    if (kind->left_out) {
        leave_out(model, kind->left_out);
    }
    if (kind->after && !r->failed) {
        kind->after(r, model);
    }
    if (r->sizes->given[SIZE_GATED]) {
        model->gated = r->sizes->value[SIZE_GATED];
    }
}
