/* A new model type is one row here, and a run of tools/models/defaults.py. */
#include "tools/models/family.h"

static void unfold_parts(reader *r) {
    key_unfold(r, "attn_config");
    key_unfold(r, "ffn_config");
}

static void mpt_biases(reader *r, llm_model *model) {
    model->qkv_bias = model->o_bias = model->mlp_bias = !key_flag(r, "no_bias", true);
}

static void no_mlp_bias(reader *r, llm_model *model) {
    (void)r;
    model->mlp_bias = false;
}

/* Its file gives gate and up together. */
static void halve_mlp(reader *r, llm_model *model) {
    model->intermediate /= r->sizes->given[SIZE_INTERMEDIATE] ? 1 : 2;
}

/* The first Gemma's files say "gelu", and mean the approximation. */
static void gemma_gelu(reader *r, llm_model *model) {
    (void)r;
    model->activation = model->activation == LLM_GELU ? LLM_GELU_TANH : model->activation;
}

static void qwen2_moe_window(reader *r, llm_model *model) {
    if (!key_given(r, "layer_types") && key_flag(r, "use_sliding_window", false)) {
        const size_t most = key_size(r, "max_window_layers", 0);
        model->window = key_size(r, "sliding_window", 0);
        model->window_layers = ((most < model->layers ? most : model->layers) + 1) / 2;
    }
}

static void smollm3_window(reader *r, llm_model *model) {
    if (model->window && !key_given(r, "layer_types")) {
        model->window_layers = model->layers / key_needed(r, "no_rope_layer_interval");
    }
}

static void opt_embedding(reader *r, llm_model *model) {
    if (key_size(r, "word_embed_proj_dim", model->hidden) != model->hidden) {
        leave_out(model, "the narrower embeddings of lm_head");
    }
}

/* The first ChatGLM is as GPT-2 is; the later ones are as Llama is. */
static void chatglm(reader *r, llm_model *model) {
    if (key_given(r, "inner_hidden_size")) {
        model->gated = false;
        model->activation = LLM_GELU_TANH;
        model->qkv_bias = model->o_bias = model->mlp_bias = true;
    }
    model->norm = model->gated && key_flag(r, "rmsnorm", true) ? LLM_RMS_NORM : LLM_LAYER_NORM;
    model->rope_theta *= key_number(r, "rope_ratio", 1);
}

/* Baichuan's 13B models have ALiBi, and no key that says so. */
static void baichuan(reader *r, llm_model *model) {
    if (!key_given(r, "max_position_embeddings") || model->hidden == 5120) {
        model->rope_theta = 0;
        leave_out(model, "ALiBi");
    }
}

static void dinov2_swiglu(reader *r, llm_model *model) {
    if (key_flag(r, "use_swiglu_ffn", false)) {
        model->gated = true;
        model->activation = LLM_SILU;
        model->intermediate = (model->intermediate * 2 / 3 + 7) / 8 * 8;
    }
}

#define FOUR_TIMES "'mlp_ratio':4,"
#define PATTERN(period) "'sliding_window_pattern':" #period ","
#define FALCON_KEYS FOUR_TIMES "'n_embed':null,'n_head':null,'n_layer':null,'n_head_kv':null,"
#define GEMMA4_KEYS PATTERN(6) "'global_head_dim':512,'num_global_key_value_heads':null,"
#define SINKS "attention's sinks, "
#define SCALES "its scaling factors"
#define SHARED_GATE "the shared expert's gate"
#define INDEXER "the indexer that picks the keys"
#define PER_LAYER "each layer's own embeddings, layers that share keys and values"
#define BERT (ENCODER | CLASSIC | BIASES)
#define VIT (ENCODER | CLASSIC | O_BIAS | MLP_BIAS)

/* clang-format off */
static const family families[] = {
    {.type = "afmoe", .traits = QK_NORM | MORE_NORMS | ATTENTION_GATE},
    {.type = "apertus", .traits = UNGATED | QK_NORM},
    {.type = "arcee", .traits = UNGATED},
    {.type = "axk1"},
    {.type = "bamba", .after = read_bamba},
    {.type = "biogpt", .traits = CLASSIC | BIASES},
    {.type = "bitnet", .traits = MORE_NORMS},
    {.type = "bloom", .traits = CLASSIC | BIASES,
     .keys = FOUR_TIMES "'n_embed':null,'alibi':true,'hidden_act':'gelu_new',"},
    {.type = "chameleon", .traits = QK_NORM},
    {.type = "codegen", .traits = CLASSIC | MLP_BIAS | HEAD_BIAS, .keys = FOUR_TIMES "'rope_theta':1e4,"},
    {.type = "cohere", .traits = LAYER_NORM},
    {.type = "cohere2", .traits = LAYER_NORM, .keys = PATTERN(4)},
    {.type = "cwm", .keys = PATTERN(4) "'full_attention_first':true,"},
    {.type = "dbrx", .traits = LAYER_NORM, .before = unfold_parts,
     .keys = "'kv_n_heads':1,'ffn_hidden_size':3584,'moe_num_experts':4,'moe_top_k':1,"
             "'rope_theta':1e4,"},
    {.type = "deepseek_v2", .keys = "'moe_layer_freq':1,'use_mla':true,"},
    {.type = "deepseek_v3", .keys = "'moe_layer_freq':1,"},
    {.type = "deepseek_v32", .left_out = INDEXER},
    {.type = "dots1", .traits = QK_NORM},
    {.type = "ernie4_5"},
    {.type = "ernie4_5_moe"},
    {.type = "exaone4", .traits = QK_NORM},
    {.type = "exaone_moe", .traits = QK_NORM},
    {.type = "falcon", .traits = CLASSIC, .keys = FALCON_KEYS},
    {.type = "falcon_h1", .after = read_falcon_h1, .left_out = SCALES},
    {.type = "falcon_mamba", .traits = NO_ATTENTION, .after = read_mamba,
     .keys = "'intermediate_size':null,", .left_out = "the norms of B, C and the step"},
    {.type = "flex_olmo", .traits = QK_NORM},
    {.type = "gemma", .after = gemma_gelu},
    {.type = "gemma2", .traits = MORE_NORMS, .keys = PATTERN(2)},
    {.type = "gemma3_text", .traits = QK_NORM | MORE_NORMS, .keys = PATTERN(6)},
    {.type = "gemma3n_text", .traits = QK_NORM | MORE_NORMS, .keys = PATTERN(5), .left_out = PER_LAYER},
    {.type = "gemma4_text", .traits = QK_NORM | MORE_NORMS, .after = read_gemma4, .left_out = PER_LAYER,
     .keys = GEMMA4_KEYS},
    {.type = "gemma4_unified_text", .traits = QK_NORM | MORE_NORMS, .after = read_gemma4, .keys = GEMMA4_KEYS},
    {.type = "glm", .traits = NO_O_BIAS},
    {.type = "glm4", .traits = NO_O_BIAS | MORE_NORMS},
    {.type = "glm4_moe", .traits = NO_O_BIAS},
    {.type = "glm4_moe_lite", .keys = "'first_k_dense_replace':1,"},
    {.type = "glm4v_moe_text", .traits = NO_O_BIAS},
    {.type = "glm4v_text", .traits = QKV_BIAS | MORE_NORMS},
    {.type = "glm_moe_dsa", .left_out = INDEXER},
    {.type = "glm_ocr_text", .traits = MORE_NORMS},
    {.type = "gpt2", .traits = CLASSIC | BIASES, .keys = FOUR_TIMES},
    {.type = "gpt_bigcode", .traits = CLASSIC | BIASES, .keys = FOUR_TIMES},
    {.type = "gpt_neo", .traits = CLASSIC | O_BIAS | MLP_BIAS,
     .keys = FOUR_TIMES "'attention_layers':['global','local'],"},
    {.type = "gpt_neox", .traits = CLASSIC | MLP_BIAS, .keys = "'rotary_pct':null,'rotary_emb_base':null,"},
    {.type = "gpt_oss", .traits = MLP_BIAS, .keys = PATTERN(2),
     .left_out = SINKS "the clamps of the activation"},
    {.type = "gptj", .traits = CLASSIC | MLP_BIAS | HEAD_BIAS, .keys = FOUR_TIMES "'rope_theta':1e4,"},
    {.type = "granite", .left_out = SCALES},
    {.type = "granite_swa", .keys = PATTERN(4) "'full_attention_first':true,", .left_out = SINKS SCALES},
    {.type = "granitemoe", .left_out = SCALES},
    {.type = "granitemoe_swa", .keys = PATTERN(4) "'full_attention_first':true,", .left_out = SINKS SCALES},
    {.type = "granitemoehybrid", .after = read_granite_hybrid, .left_out = SCALES},
    {.type = "granitemoeshared", .left_out = SCALES},
    {.type = "helium", .traits = NO_O_BIAS},
    {.type = "hunyuan_v1_dense", .traits = QK_NORM},
    {.type = "hunyuan_v1_moe", .traits = QK_NORM, .keys = "'num_shared_expert':1,"},
    {.type = "hunyuan_vl_text", .traits = QK_NORM},
    {.type = "hy_v3", .traits = QK_NORM, .keys = "'first_k_dense_replace':1,"},
    {.type = "hyperclovax", .traits = MORE_NORMS, .left_out = SCALES},
    {.type = "jais2", .traits = CLASSIC},
    {.type = "jamba", .after = read_jamba, .left_out = "the norms of B, C and the step"},
    {.type = "lfm2", .traits = QK_NORM, .after = read_lfm2, .keys = "'block_ff_dim':null,"},
    {.type = "lfm2_moe", .traits = QK_NORM, .after = read_lfm2},
    {.type = "llama"},
    {.type = "llama4_text", .keys = "'n_shared_experts':1,",
     .left_out = "the chunks that bound attention in long contexts"},
    {.type = "mamba", .traits = NO_ATTENTION, .after = read_mamba, .keys = "'intermediate_size':null,"},
    {.type = "mamba2", .traits = NO_ATTENTION, .after = read_mamba2},
    {.type = "mellum", .traits = QK_NORM, .keys = PATTERN(1)},
    {.type = "minicpm3", .left_out = SCALES},
    {.type = "minimax", .after = read_lightning},
    {.type = "minimax_m2", .traits = QK_NORM, .keys = "'rotary_dim':null,"},
    {.type = "ministral"},
    {.type = "ministral3"},
    {.type = "mistral"},
    {.type = "mistral4"},
    {.type = "mixtral"},
    {.type = "mllama_text_model", .left_out = "attention to the image, in some layers"},
    {.type = "mpt", .traits = CLASSIC, .before = unfold_parts, .after = mpt_biases,
     .keys = "'alibi':true,'kv_n_heads':null,'hidden_act':'gelu',"},
    {.type = "nanochat", .traits = UNGATED | QK_NORM},
    {.type = "nemotron", .traits = CLASSIC},
    {.type = "nemotron_h", .traits = UNGATED, .before = count_nemotron_h, .after = read_nemotron_h,
     .keys = "'hybrid_override_pattern':null,'mamba_n_groups':null,'mlp_ratio':4,"},
    {.type = "olmo", .traits = LAYER_NORM},
    {.type = "olmo2", .traits = QK_NORM},
    {.type = "olmo3", .traits = QK_NORM, .keys = PATTERN(4)},
    {.type = "olmo_hybrid", .traits = QK_NORM, .after = read_olmo_hybrid,
     .keys = "'full_attention_interval':4,"},
    {.type = "olmoe", .traits = QK_NORM},
    {.type = "openai-gpt", .traits = CLASSIC | BIASES, .keys = FOUR_TIMES "'hidden_act':'gelu_new',"},
    {.type = "opt", .traits = CLASSIC, .after = opt_embedding},
    {.type = "paddleocr_vl_text"},
    {.type = "persimmon", .traits = CLASSIC | BIASES},
    {.type = "phi", .traits = CLASSIC | BIASES | HEAD_BIAS},
    {.type = "phi3"},
    {.type = "phi4_multimodal"},
    {.type = "phimoe", .traits = LAYER_NORM},
    {.type = "qwen2", .traits = QKV_BIAS},
    {.type = "qwen2_5_omni_text", .traits = QKV_BIAS},
    {.type = "qwen2_5_vl_text", .traits = QKV_BIAS},
    {.type = "qwen2_moe", .after = qwen2_moe_window, .left_out = SHARED_GATE},
    {.type = "qwen2_vl_text", .traits = QKV_BIAS},
    {.type = "qwen3", .traits = QK_NORM},
    {.type = "qwen3_5_moe_text", .traits = QK_NORM | ATTENTION_GATE, .after = read_delta_net,
     .keys = "'full_attention_interval':4,", .left_out = SHARED_GATE},
    {.type = "qwen3_5_text", .traits = QK_NORM | ATTENTION_GATE, .after = read_delta_net,
     .keys = "'full_attention_interval':4,"},
    {.type = "qwen3_moe", .traits = QK_NORM},
    {.type = "qwen3_next", .traits = QK_NORM | ATTENTION_GATE, .after = read_delta_net,
     .keys = "'full_attention_interval':4,", .left_out = SHARED_GATE},
    {.type = "qwen3_omni_moe_text", .traits = QK_NORM},
    {.type = "qwen3_vl_moe_text", .traits = QK_NORM},
    {.type = "qwen3_vl_text", .traits = QK_NORM},
    {.type = "recurrent_gemma", .traits = O_BIAS | MLP_BIAS, .after = read_recurrent_gemma},
    {.type = "seed_oss", .traits = NO_O_BIAS},
    {.type = "smollm3", .after = smollm3_window},
    {.type = "solar_open", .traits = NO_O_BIAS},
    {.type = "stablelm", .traits = LAYER_NORM},
    {.type = "starcoder2", .traits = CLASSIC},
    {.type = "vaultgemma", .keys = PATTERN(2)},
    {.type = "xglm", .traits = CLASSIC | BIASES},
    {.type = "youtu"},

    /* Encoders. */
    {.type = "albert", .traits = BERT},
    {.type = "bert", .traits = BERT},
    {.type = "camembert", .traits = BERT},
    {.type = "data2vec-text", .traits = BERT},
    {.type = "deberta", .traits = BERT, .left_out = "the scores of relative positions"},
    {.type = "deberta-v2", .traits = BERT, .left_out = "the scores of relative positions"},
    {.type = "distilbert", .traits = BERT},
    {.type = "electra", .traits = BERT},
    {.type = "ernie", .traits = BERT},
    {.type = "eurobert", .traits = ENCODER},
    {.type = "jina_embeddings_v3", .traits = BERT},
    {.type = "megatron-bert", .traits = BERT},
    {.type = "modernbert", .traits = ENCODER | LAYER_NORM,
     .keys = "'global_attn_every_n_layers':3,'full_attention_first':true,"},
    {.type = "mpnet", .traits = BERT, .left_out = "the bias of relative positions"},
    {.type = "nomic_bert", .traits = ENCODER | LAYER_NORM,
     .keys = "'n_embd':null,'n_head':null,'n_layer':null,'n_inner':null,"},
    {.type = "rembert", .traits = BERT},
    {.type = "roberta", .traits = BERT},
    {.type = "roformer", .traits = BERT, .keys = "'rope_theta':1e4,"},
    {.type = "xlm-roberta", .traits = BERT},
    {.type = "xlm-roberta-xl", .traits = BERT},
    {.type = "beit", .traits = BERT},
    {.type = "clip_vision_model", .traits = BERT},
    {.type = "deit", .traits = VIT, .keys = "'class_tokens':2,"},
    {.type = "dinov2", .traits = VIT, .after = dinov2_swiglu},
    {.type = "siglip_vision_model", .traits = BERT, .keys = "'class_tokens':0,"},
    {.type = "vit", .traits = VIT},

    /* Those that bring their own code. */
    {.type = "aquila", .like = "llama"},
    {.type = "baichuan", .after = baichuan, .like = "llama"},
    {.type = "chatglm", .after = chatglm, .like = "llama",
     .keys = "'num_layers':null,'ffn_hidden_size':null,'inner_hidden_size':null,'kv_channels':null,"
             "'padded_vocab_size':null,'multi_query_attention':false,'multi_query_group_num':1,"
             "'add_qkv_bias':false,'add_bias_linear':false,'rmsnorm':true,'rope_ratio':1,"
             "'layernorm_epsilon':null,'seq_length':null,'partial_rotary_factor':0.5,"},
    {.type = "deepseek", .like = "llama",
     .keys = "'n_routed_experts':null,'n_shared_experts':null,'num_experts_per_tok':null,"
             "'moe_intermediate_size':null,'first_k_dense_replace':0,'moe_layer_freq':1,"},
    {.type = "exaone", .like = "llama",
     .keys = "'num_layers':null,'activation_function':null,'layer_norm_epsilon':null," FOUR_TIMES},
    {.type = "internlm", .after = no_mlp_bias, .keys = "'bias':true,", .like = "llama"},
    {.type = "internlm2", .after = no_mlp_bias, .keys = "'bias':true,", .like = "llama"},
    {.type = "internlm3", .keys = "'bias':false,'qkv_bias':false,", .like = "llama"},
    {.type = "kimi_k2", .like = "deepseek_v3"},
    {.type = "mimo", .traits = QKV_BIAS, .like = "qwen2"},
    {.type = "llava", .like = "llama"},
    {.type = "minicpm", .keys = "'num_experts':null,'num_experts_per_tok':null,",
     .left_out = SCALES, .like = "llama"},
    {.type = "orion", .traits = LAYER_NORM, .like = "llama"},
    {.type = "phi-msft", .traits = CLASSIC | BIASES | HEAD_BIAS, .keys = FOUR_TIMES "'rope_theta':1e4,",
     .like = "gptj"},
    {.type = "phi3_v", .like = "phi3"},
    {.type = "phi3small", .traits = LAYER_NORM | BIASES, .like = "llama",
     .keys = "'ff_intermediate_size':null,'rope_embedding_base':1e6,'layer_norm_epsilon':null,",
     .left_out = "the sparse blocks of attention in long contexts, " SCALES},
    {.type = "phi4mm", .like = "phi3"},
    {.type = "qwen", .traits = QKV_BIAS, .after = halve_mlp, .like = "llama",
     .keys = "'kv_channels':null,'rotary_pct':null,'rotary_emb_base':null,"
             "'layer_norm_epsilon':null,"},
    {.type = "RefinedWeb", .traits = CLASSIC, .keys = FALCON_KEYS "'new_decoder_architecture':true,",
     .like = "falcon"},
    {.type = "RefinedWebModel", .traits = CLASSIC, .keys = FALCON_KEYS, .like = "falcon"},
    {.type = "stablelm_epoch", .traits = LAYER_NORM, .keys = "'rope_pct':null,'norm_eps':null,",
     .like = "stablelm"},
    {.type = "xverse", .like = "llama"},
    {.type = "Yi", .like = "llama"},
};
/* clang-format on */

const family *family_at(size_t index) {
    return index < COUNT_OF(families) ? &families[index] : NULL;
}
