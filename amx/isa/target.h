/* What the back end that this file is being compiled for can do.
 *
 *   BACKEND(name)   the name with the back end's suffix, for symbols that each one defines
 *   HAS_BF16        floats are multiplied as BF16 pairs, and not as FP32
 *   HAS_TILES       the AMX kernels are built
 *   VNNI            the feature that vi_dot_u8 needs
 *   MAY_LACK_VNNI   there are byte products that do without it */
#pragma once

#if defined(AMX_BACKEND_GENERIC)
#define BACKEND(name) name##_generic
#elif defined(AMX_BACKEND_AVX2)
#define BACKEND(name) name##_avx2
#elif defined(AMX_BACKEND_AVX512)
#define BACKEND(name) name##_avx512
#elif defined(AMX_BACKEND_DRY) /* which defines AMX_BACKEND_MODEL too */
#define BACKEND(name) name##_dry
#elif defined(AMX_BACKEND_MODEL)
#define BACKEND(name) name##_model
#else
#define BACKEND(name) name##_avx512bf16
#endif

#if defined(AMX_BACKEND_GENERIC) || defined(AMX_BACKEND_AVX2) || defined(AMX_BACKEND_AVX512)
#define HAS_BF16 0
#define HAS_TILES 0
#else
#define HAS_BF16 1
#define HAS_TILES 1
#endif

#if defined(AMX_BACKEND_AVX2)
#define VNNI AMX_FEATURE_AVX_VNNI
#elif defined(AMX_BACKEND_GENERIC)
#define VNNI 0
#else
#define VNNI AMX_FEATURE_AVX512_VNNI
#endif

#if defined(AMX_BACKEND_GENERIC) || defined(AMX_BACKEND_MODEL)
#define MAY_LACK_VNNI 0
#else
#define MAY_LACK_VNNI 1
#endif

/* For templates. Their constant arguments must fold and their short loops vanish, or accumulators
 * end up in memory. In plain C each wrapper is itself a loop, and the same treatment would take
 * minutes to compile, so there only a file that defines HOT_IN_PLAIN_C gets it.
 *
 *   UNROLL_ALL   for a loop of up to 32 turns, whose count is known once it is inlined
 *   UNROLL(n)    for any other */
#define PRAGMA(text) _Pragma(#text)
#if defined(AMX_BACKEND_MODEL) || (defined(AMX_BACKEND_GENERIC) && !defined(HOT_IN_PLAIN_C))
#define ALWAYS_INLINE static __attribute__((noinline, unused))
#define UNROLL_ALL
#define UNROLL(count)
#elif defined(__SANITIZE_ADDRESS__) /* every copy of a loop would get its own checks */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL_ALL
#define UNROLL(count)
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL(count) PRAGMA(GCC unroll count)
#if defined(__clang__)
#define UNROLL_ALL PRAGMA(clang loop unroll(full))
#else
#define UNROLL_ALL UNROLL(32)
#endif
#endif
