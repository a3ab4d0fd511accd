/* Looking inside a case: leaving some of its work out, or timing its steps. */
#pragma once

/* What a step's time counts as. Work that is fused into a matmul or attention counts as that. */
typedef enum {
    LLM_STEP_MATMUL,
    LLM_STEP_SDPA,
    LLM_STEP_SOFTMAX,
    LLM_STEP_REORDER,
    LLM_STEP_ELEMENTWISE,
    LLM_STEP_NORM,
    LLM_STEP_QUANTIZE,
    LLM_STEP_DEQUANTIZE,
    LLM_STEP_ROPE,
    LLM_STEP_KV_CACHE,
    LLM_STEP_CONV,
    LLM_STEP_SCAN,
    LLM_STEP_KINDS,
} llm_step;

const char *llm_step_name(llm_step step);

/* The work around the products, fused or not. */
enum {
    LLM_WORK_LAYOUT = 1 << 0,   /* packing, reordering and converting activations */
    LLM_WORK_POST_OPS = 1 << 1, /* activation, multiply, residual add; attention's scale and mask */
    LLM_WORK_VECTOR = 1 << 2,   /* softmax, norm, RoPE, convolution, quantising activations */
    LLM_WORK_KV_CACHE = 1 << 3, /* appending to it */
    LLM_WORK_ALL = (1 << 4) - 1,
};

/* The LLM_WORK_ bit that a step is part of, or 0 for one that the products need. */
unsigned llm_step_work(llm_step step);

/* Adds up the time of each kind of step. */
typedef struct {
    double (*now)(void);
    double last; /* set it to now() before the run */
    double seconds[LLM_STEP_KINDS];
} llm_laps;

/* A step has just ended. `laps` may be NULL. */
void llm_lap(llm_laps *laps, llm_step step);

typedef struct {
    unsigned without; /* LLM_WORK_ bits. With any, the results mean nothing */
    llm_laps *laps;   /* or NULL */
} llm_probe;
