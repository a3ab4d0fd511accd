/* Plain weights for tests, and what they stand for. */
#pragma once

#include "reference.h"

/* Guarded arrays of poison, in a random one of the layouts that the format allows. */
amx_plain_weights weights_new(amx_format format, size_t n, size_t k);
amx_plain_weights weights_random(amx_format format, size_t n, size_t k);
/* Random weights of n channels that can be packed together with `like`. */
amx_plain_weights weights_like(const amx_plain_weights *like, size_t n);

size_t weights_group(const amx_plain_weights *plain);
size_t weights_groups(const amx_plain_weights *plain);
/* The scale of one weight, and its exact value. */
double weight_scale(const amx_plain_weights *plain, size_t n, size_t k);
double weight_value(const amx_plain_weights *plain, size_t n, size_t k);
/* n rows of k, exact. */
reference weights_values(const amx_plain_weights *plain);

double e2m1_value(unsigned code);
double e4m3_value(unsigned code);
double half_value(unsigned code);
bool is_int4(amx_format format);
size_t random_sparsity(void);

amx_weights *pack(const amx_engine *engine, const amx_plain_weights *plain);
bool takes_f32_weights(const amx_engine *engine);
/* Any that the engine multiplies. */
amx_format random_format(const amx_engine *engine);
