/* Each runs one operator on one random case, and compares it with the reference. */
#pragma once

#include "engines.h"

typedef struct {
    size_t m, n, k;
} gemm_shape;

/* Mostly small, now and then long in one direction. */
gemm_shape random_shape(void);

/* The case's variant is the weights' format. */
void matmul_is_right(const test_case *test);
void matmul_of_shape_is_right(const test_case *test, amx_format format, gemm_shape shape);

void gated_matmul_is_right(const test_case *test);
void matmul_into_is_right(const test_case *test);
void qkv_matmul_is_right(const test_case *test);
void mlp_is_right(const test_case *test);
void mlp_of_shape_is_right(const test_case *test, amx_format format, gemm_shape shape);

/* The case's variant is A's type. */
void brgemm_is_right(const test_case *test);
void brgemm_of_shape_is_right(const test_case *test, amx_type type, gemm_shape shape);

typedef struct {
    amx_kv_shape cache;
    amx_attention_desc desc;
    size_t position, keys;
} attention_shape;

void attention_is_right(const test_case *test);
void attention_of_shape_is_right(const test_case *test, const attention_shape *shape);
