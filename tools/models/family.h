/* What each of transformers' model types is like, beyond what its keys say. */
#pragma once

#include "tools/models/keys.h"

enum {
    UNGATED = 1 << 0,
    LAYER_NORM = 1 << 1,
    QKV_BIAS = 1 << 2, /* these three are there whatever the file says */
    O_BIAS = 1 << 3,
    MLP_BIAS = 1 << 4,
    HEAD_BIAS = 1 << 5,
    NO_O_BIAS = 1 << 6,
    QK_NORM = 1 << 7,
    MORE_NORMS = 1 << 8,
    ATTENTION_GATE = 1 << 9,
    ENCODER = 1 << 10,
    NO_ATTENTION = 1 << 11,
    BIASES = QKV_BIAS | O_BIAS | MLP_BIAS,
    CLASSIC = UNGATED | LAYER_NORM,
};

typedef struct {
    const char *type;
    unsigned traits;
    void (*before)(reader *r);                  /* may be NULL, as may those below */
    void (*after)(reader *r, llm_model *model); /* changes what the usual keys gave */
    const char *keys;     /* JSON without its braces: defaults beside those of defaults.json */
    const char *left_out; /* for llm_model's */
    const char *like;     /* for a type that transformers lacks: whose keys it has */
} family;

/* NULL past the last. */
const family *family_at(size_t index);

/* In layers.c: reads the model by the keys that the families share. */
void read_model(reader *r, const family *kind, llm_model *model);
void leave_out(llm_model *model, const char *step);

/* In mixers.c: the layers that have no attention, for `after`. */
void read_mamba(reader *r, llm_model *model);
void read_mamba2(reader *r, llm_model *model);
void read_jamba(reader *r, llm_model *model);
void read_bamba(reader *r, llm_model *model);
void read_falcon_h1(reader *r, llm_model *model);
void read_granite_hybrid(reader *r, llm_model *model);
void count_nemotron_h(reader *r); /* for `before` */
void read_nemotron_h(reader *r, llm_model *model);
void read_delta_net(reader *r, llm_model *model);
void read_olmo_hybrid(reader *r, llm_model *model);
void read_lightning(reader *r, llm_model *model);
void read_lfm2(reader *r, llm_model *model);
void read_recurrent_gemma(reader *r, llm_model *model);
void read_gemma4(reader *r, llm_model *model);
