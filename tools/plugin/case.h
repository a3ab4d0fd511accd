/* A plug-in's prepared case, shared by the three kinds of plug-in. */
#pragma once

#include "llm_tasks/native.h"
#include "tools/plugin/plugin.h"
#include "tools/plugin/tiles.h"

typedef struct plugin_case plugin_case;

/* One share of a GEMM's columns, as the plug-in is called with it. */
typedef struct {
    amx_mfu_gemm call;
    size_t first_column;
    void *packed_a;
    bool prepared;
} plugin_slice;

/* The plug-in's GEMM, with its own copy of the weights. */
typedef struct {
    const plugin_case *owner;
    uint32_t type;
    size_t m, n, k;
    const void *a; /* plain rows of the plug-in's type */
    bool packs_a;  /* in each call */
    void *sums;
    int32_t *column_sums; /* of 8-bit weights, which the activations' zero point multiplies */
    plugin_slice *slices;
    size_t slice_count;
} plugin_product;

/* One pass of an unfused op or task. */
typedef struct plugin_step {
    amx_status (*run)(const plugin_case *c, const struct plugin_step *step);
    amx_matrix in, out, multiply, add;
    amx_norm norm;
    amx_activation activation;
    amx_kv_side side;
    float *scales; /* of each row */
    int zero_point;
    const plugin_product *product;
    const amx_plain_weights *weights;
} plugin_step;

enum { PLUGIN_MOST_STEPS = 48, PLUGIN_MOST_BUFFERS = 48 };

struct plugin_case {
    const plugin *source;
    long params[AMX_MFU_MOST_PARAMS];
    tiles_mode tiles;
    tiles_buffer buffers[PLUGIN_MOST_BUFFERS];
    size_t buffer_count;
    const char *refusal; /* why it is unsupported, once a call has said AMX_ERROR_UNSUPPORTED */
    label words;         /* room for that */

    /* The engine, the memory, attention and the results; or all of a case that the library runs. */
    native_case *base;
    /* NULL if the library runs it. */
    amx_status (*run)(plugin_case *c);
    /* NULL if the results are the base's. */
    void (*read)(const plugin_case *c, size_t index, const llm_output *output);

    plugin_product products[LLM_MAX_GEMMS];
    size_t product_count;
    plugin_step steps[PLUGIN_MOST_STEPS];
    size_t step_count;
    amx_output results[LLM_MAX_GEMMS];

    amx_mfu_task task;
    amx_mfu_weights task_weights[LLM_WEIGHT_COUNT];
    bool task_prepared;

    struct plugin_guest *guest;
};

#define PLUGIN_NO_TYPE "its types leave this format out"

/* Returns AMX_ERROR_UNSUPPORTED. */
PRINTF_LIKE(2) amx_status plugin_decline(plugin_case *c, const char *format, ...);

/* Memory that the plug-in is given, and is held to. NULL if there is none. */
void *plugin_buffer(plugin_case *c, const char *name, size_t bytes);
void plugin_note_buffer(plugin_case *c, const char *name, const void *data, size_t bytes);
/* The same, for what is flushed before a cold call. */
void *plugin_weights_buffer(plugin_case *c, const char *name, size_t bytes);

/* The bit of the plug-in's types that is this format's own; or 0. */
uint32_t plugin_type_of(const llm_format *format);

/* product.c. The weights are packed now, and with `packs_a_now` so is `a`. */
amx_status plugin_choose_type(plugin_case *c, const llm_format *format, llm_layer layer,
                              uint32_t *type);
amx_status plugin_product_add(plugin_case *c, uint32_t type, llm_weight weight, const void *a,
                              size_t m, bool packs_a_now, plugin_product **added);
amx_status plugin_product_run(const plugin_case *c, const plugin_step *step);
void plugin_product_close(plugin_product *product);

/* operands.c. Its own copy of plain weights; values are left unwritten in a prediction. */
amx_status plugin_copy_weights(plugin_case *c, const amx_plain_weights *plain, bool with_values,
                               amx_mfu_weights *copy);
/* The plug-in's layout of `count` channels of dense rows: its ldb, its size, and then its bytes. */
size_t plugin_layout_stride(uint32_t layout, size_t element_bytes, size_t count, size_t k);
size_t plugin_layout_bytes(uint32_t layout, size_t element_bytes, size_t count, size_t k);
void plugin_lay_out(uint32_t layout, size_t element_bytes, const void *rows, size_t count, size_t k,
                    void *out);

/* passes.c. A step with a product turns its sums into BF16; any other makes bytes signed. */
amx_status plugin_pass(const plugin_case *c, const plugin_step *step);

/* Each fills in a case whose base has its engine. */
amx_status plugin_prepare_steps(plugin_case *c);
amx_status plugin_prepare_task(plugin_case *c);

/* microkernel.c. The first is for native_prepare_with, and the second comes before each run. */
native_engine_maker plugin_guest_engine;
void plugin_guest_enter(const plugin_case *c);
bool plugin_guest_has_floats(const plugin_case *c);
