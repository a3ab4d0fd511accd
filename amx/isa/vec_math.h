/* Exponentials and activations over the vector wrappers. */
#pragma once

#include "isa/vec.h"

#include <amx/rows.h>

#define LOG2_E 1.44269504F

/* 2^x within 8e-5: a fiftieth of BF16's spacing, for results that are rounded to it.
 * The coefficients here and below minimise the largest relative error on [0, 1]. */
ALWAYS_INLINE vf vf_exp2_coarse(vf x) {
    vf f = vf_fraction(x);
    vf p = vf_fma(f, vf_set(7.8024521e-2F), vf_set(2.2606716e-1F));
    p = vf_fma(p, f, vf_set(6.9583356e-1F));
    return vf_scale(vf_fma(p, f, vf_set(9.9992522e-1F)), x);
}

/* 2^x within 3e-7, and exactly 1 at 0. */
ALWAYS_INLINE vf vf_exp2(vf x) {
    vf f = vf_fraction(x);
    vf p = vf_fma(f, vf_set(1.8775767e-3F), vf_set(8.9893397e-3F));
    p = vf_fma(p, f, vf_set(5.5826318e-2F));
    p = vf_fma(p, f, vf_set(2.4015361e-1F));
    p = vf_fma(p, f, vf_set(6.9315308e-1F));
    return vf_scale(vf_fma(p, f, vf_set(1.0F)), x);
}

/* x / (1 + 2^power), and zero where the power is too large to matter. */
ALWAYS_INLINE vf vf_gate(vf x, vf power) {
    vf limit = vf_set(120.0F);
    vf gate = vf_reciprocal(vf_add(vf_set(1.0F), vf_exp2(vf_min(limit, power))));
    return vf_if_less(limit, power, vf_zero(), vf_mul(x, gate));
}

ALWAYS_INLINE vf vf_silu(vf x) { return vf_gate(x, vf_mul(x, vf_set(-LOG2_E))); }

/* (1 + tanh u) / 2 is the logistic function of 2u. */
ALWAYS_INLINE vf vf_gelu_tanh(vf x) {
    const float slope = -2.0F * 0.79788456F * LOG2_E;
    vf cubic = vf_fma(vf_mul(x, x), vf_set(slope * 0.044715F), vf_set(slope));
    return vf_gate(x, vf_mul(x, cubic));
}

/* x Phi(x), with the normal tail from Abramowitz and Stegun 26.2.17, within 8e-8. */
ALWAYS_INLINE vf vf_gelu(vf x) {
    vf size = vf_min(vf_set(12.0F), vf_abs(x)); /* the tail has long vanished there */
    vf t = vf_reciprocal(vf_fma(size, vf_set(0.2316419F), vf_set(1.0F)));
    vf p = vf_fma(t, vf_set(1.330274429F), vf_set(-1.821255978F));
    p = vf_fma(p, t, vf_set(1.781477937F));
    p = vf_fma(p, t, vf_set(-0.356563782F));
    p = vf_fma(p, t, vf_set(0.319381530F));
    vf density = vf_exp2(vf_fma(vf_mul(size, size), vf_set(-0.5F * LOG2_E), vf_set(-1.32574806F)));
    vf lost = vf_mul(vf_mul(size, density), vf_mul(p, t));
    return vf_sub(vf_max(vf_zero(), x), lost);
}

ALWAYS_INLINE vf vf_activate(amx_activation activation, vf x) {
    switch (activation) {
    case AMX_ACTIVATION_SILU:
        return vf_silu(x);
    case AMX_ACTIVATION_GELU:
        return vf_gelu(x);
    case AMX_ACTIVATION_GELU_TANH:
        return vf_gelu_tanh(x);
    case AMX_ACTIVATION_RELU:
        return vf_max(vf_zero(), x);
    case AMX_ACTIVATION_RELU_SQUARED:
        x = vf_max(vf_zero(), x);
        return vf_mul(x, x);
    default:
        return x;
    }
}

/* Turns n pairs (first, second) by the angles whose cosines and sines are at the pointers. */
ALWAYS_INLINE void vf_rotate(vf *first, vf *second, const float *cos, const float *sin, size_t n) {
    vf c = vf_load_n(cos, n);
    vf s = vf_load_n(sin, n);
    vf turned = vf_sub(vf_mul(*first, c), vf_mul(*second, s));
    *second = vf_fma(*first, s, vf_mul(*second, c));
    *first = turned;
}
